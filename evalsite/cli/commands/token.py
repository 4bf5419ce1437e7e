import click

from evalsite.cli.options import json_option, print_json, project_option
from evalsite.client import Client


@click.group()
def command() -> None:
    """Make, list and revoke API tokens.

    On the server's own machine this needs no token. Elsewhere it needs an owner's, in EVALSITE_TOKEN.

    \b
      evalsite token create --project shop --name pull-requests
    """


@command.command()
@project_option
@click.option("--name", default="command line", show_default=True, help="What the token is for.")
@click.option(
    "--role",
    type=click.Choice(["ci", "viewer", "rater", "editor", "owner"]),
    default="ci",
    show_default=True,
    help="ci can push, judge and gate, but cannot label or delete.",
)
@click.option("--days", type=int, default=90, show_default=True, help="Days until it expires.")
@json_option
def create(project: str, name: str, role: str, days: int, as_json: bool) -> None:
    """Make a token and print it. It cannot be shown again."""
    token = Client(project).post("tokens/", name=name, role=role, days=days)
    if as_json:
        return print_json(token)
    click.echo(f"Token {token['id']}, as {role} in {project}, until {token['expires_at'][:10]}:", err=True)
    click.echo(token["token"])


@command.command("list")
@project_option
@json_option
def list_tokens(project: str, as_json: bool) -> None:
    """List the tokens that still work."""
    tokens = list(Client(project).each("tokens/"))
    if as_json:
        return print_json(tokens)
    if not tokens:
        click.echo("No tokens. `evalsite token create` makes one.", err=True)
    for token in tokens:
        until = token["expires_at"][:10]
        click.echo(f"{token['id']:>4}  {token['role']:<8}  until {until}  {token['name']} (by {token['made_by']})")


@command.command()
@project_option
@click.argument("token_id", type=click.IntRange(1))
def revoke(project: str, token_id: int) -> None:
    """Stop a token from working. `list` shows the ids."""
    Client(project).request("DELETE", f"tokens/{token_id}/")
    click.echo(f"Revoked token {token_id}.")
