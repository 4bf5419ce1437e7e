"""The root command group. It imports only the subcommand that is invoked."""

import importlib
import pkgutil
import sys

import click

from evalcore.errors import EvalsiteError
from evalsite.cli import commands
lazy from evalsite.cli.options import add_encoding_option


class LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        # A module is `import_` where the command's name is a Python keyword.
        return sorted(m.name.rstrip("_").replace("_", "-") for m in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command = importlib.import_module(f"{commands.__name__}.{module}").command
        return add_encoding_option(command, cmd_name)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except EvalsiteError as error:
            for problem in error.problems:
                click.echo(f"Error: {problem}", err=True)
            sys.exit(error.exit_code)


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evalsite")
def main() -> None:
    """Find out whether your LLM judge can be believed.

    Start with `evalsite demo`.

    Exit codes: 0 done or passed, 1 failed, 2 bad usage or input, 3 inconclusive, 4 could not run.
    """
