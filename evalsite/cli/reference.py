"""`python -m evalsite.cli.reference > docs/commands.md` writes the reference from the commands' own help."""

from collections.abc import Iterator

import click

from evalsite.cli.main import main


def render_reference() -> str:
    introduction = "# Commands\n\nThis page is generated from the commands' own `--help`.\n"
    context = click.Context(main, info_name="evalsite", terminal_width=110, **main.context_settings)
    return "\n".join([introduction, *_render_sections(context)])


def _render_sections(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if subcommand := command.get_command(context, name):
                yield from _render_sections(click.Context(subcommand, context, name))


if __name__ == "__main__":
    print(render_reference(), end="")
