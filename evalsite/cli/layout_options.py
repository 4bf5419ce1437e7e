"""Spreadsheet layout options, shared by every command that reads scores."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click

from evalcore.formatting import replace_control_characters
from evalcore.tabular.layout import TableLayout
from evalsite.cli.options import add_options


def _parse_key_value_pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if malformed := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"expected {param.metavar}, not {malformed[0]!r}")
    return {left.strip(): right.strip() for left, _, right in (value.rpartition("=") for value in values)}


_OPTIONS = [
    click.option(
        "--column",
        "columns",
        multiple=True,
        callback=_parse_key_value_pairs,
        metavar="HEADER=MEANING",
        help="What a column holds: ref=output_id, Alice=human:tone:alice, Strict=model::strict, Old=ignore. "
        "Several columns may form one id.",
    ),
    click.option(
        "--map",
        "levels",
        multiple=True,
        callback=_parse_key_value_pairs,
        metavar="VALUE=LEVEL",
        help="The level that a value stands for: Yes=good, 0=n/a, or tone:Yes=warm for one criterion.",
    ),
    click.option(
        "--scale",
        metavar="LOW..HIGH|inferred",
        help="With no rubric: the range of numeric criteria, such as 1..10, or `inferred` to accept the inferred "
        "levels. A judge's other values are judge errors.",
    ),
    click.option("--criterion", metavar="ID", help="The criterion, where the file names none."),
    click.option("--rater", metavar="NAME", help="The rater, where the file names none."),
    click.option("--judge-name", metavar="NAME", help="The judge, where the file names none."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook.  [default: the first with known headers]"),
]


def add_layout_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass them to `command` as one argument, `layout`."""

    @functools.wraps(command)
    def call_with_layout(*args: Any, **options: Any) -> Any:
        names = ("columns", "levels", "criterion", "rater", "sheet", "scale")
        fields = {name: options.pop(name) for name in names}
        layout = TableLayout.parse(fields | {"judge": options.pop("judge_name")})
        return command(*args, layout=layout, **options)

    return add_options(call_with_layout, _OPTIONS)


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        click.echo(replace_control_characters(notice), err=True)
