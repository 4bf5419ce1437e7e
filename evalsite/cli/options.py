"""Options and output that many commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evalcore.errors import InputError, Problem
from evalcore.tabular.source import FILE_ENCODING, InputSource
lazy from evalcore.stats.interval import IntervalEstimate


class SourceFileType(click.ParamType):
    """An input file, passed to the command as an `InputSource`."""

    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> InputSource:
        _register_path(Path(value), param, ctx)
        return InputSource.from_path(value)


class InputPathType(click.Path):
    """A path that the command opens itself."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        _register_path(Path(value), param, ctx)
        return super().convert(value, param, ctx)


class OutputPathType(InputPathType):
    pass


def _register_path(path: Path, param: click.Parameter | None, ctx: click.Context | None) -> None:
    """Raise `InputError` if `path` is given twice and either parameter is an output file."""
    if not (param and ctx) or (path.exists() and not path.is_file()):
        return
    registered_params = ctx.meta.setdefault("evalsite.files", {}).setdefault(path.resolve(), [])
    for other in registered_params:
        writers = [each for each in (param, other) if isinstance(each.type, OutputPathType)]
        # `run` may overwrite its baseline, which it does only when it passes.
        if writers and {param.name, other.name} != {"baseline", "out"}:
            message = f"is named twice, and would be overwritten by {writers[0].opts[0]}"
            raise InputError(Problem(message, str(path)))
    registered_params.append(param)


INPUT_FILE = SourceFileType()
OUTPUT_FILE = OutputPathType(dir_okay=False, writable=True, path_type=Path)

project_option = click.option(
    "--project", default="default", show_default=True, metavar="SLUG", help="The project to work in."
)
run_option = click.option("--run", required=True, metavar="NAME", help="The run's name.")
criterion_option = click.option("--criterion", metavar="ID", help="Optional if there is only one.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def _set_file_encoding(ctx: click.Context, param: click.Parameter, encoding: str | None) -> None:
    ctx.find_root().with_resource(FILE_ENCODING.set(encoding))


def add_encoding_option(command: click.Command, command_name: str) -> click.Command:
    """Add `--encoding` to `command` if it reads input files."""
    types = [param.type for param in command.params if not isinstance(param.type, OutputPathType)]
    has_input_file = command_name in _PATH_READING_COMMANDS or any(
        isinstance(each, SourceFileType | InputPathType) for each in types
    )
    if has_input_file and _ENCODING_OPTION not in command.params:
        command.params.append(_ENCODING_OPTION)
    return command


# Their parameters are plain strings or paths, because they also accept a stored name or a directory.
_PATH_READING_COMMANDS = ("judge", "lint", "review")
# Eager, because `SourceFileType` reads its file while the other parameters are parsed.
_ENCODING_OPTION = click.Option(
    ["--encoding"],
    metavar="NAME",
    is_eager=True,
    expose_value=False,
    callback=_set_file_encoding,
    help="The encoding of input files that are not UTF-8, such as cp1253.  [default: detected]",
)


def add_options(command: Callable[..., Any], options: list[Callable[..., Any]]) -> Callable[..., Any]:
    """Apply `options` so that `--help` lists them in order."""
    for option in reversed(options):
        command = option(command)
    return command


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise InputError(Problem(f"cannot be written: {error.strerror}", str(path))) from None


def format_change(result: dict[str, Any]) -> str:
    """Format the interval estimates `result["before"]` and `result["after"]`."""
    before, after = (IntervalEstimate(**result[key]).format_text() for key in ("before", "after"))
    return f"from {before} to {after}"
