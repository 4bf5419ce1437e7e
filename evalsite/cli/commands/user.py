import click

from evalsite.startup import initialize_runtime
lazy from projects.access import get_operator
lazy from projects.accounts.services import get_user, set_active
lazy from projects.models import User


@click.group()
def command() -> None:
    """List the server's users, or shut one out of every project. Run it where the server runs."""


@command.command("list")
def list_users() -> None:
    """List the users, with their roles."""
    initialize_runtime()

    for user in User.objects.prefetch_related("memberships__project").order_by("username"):
        roles = ", ".join(f"{member.role} in {member.project.slug}" for member in user.memberships.all())
        click.echo(f"{user}{'' if user.is_active else ' (deactivated)'}: {roles or 'no project'}")


@command.command()
@click.argument("name")
def deactivate(name: str) -> None:
    """Stop a user's sign-in, sessions, tokens and invitations. Their labels stay."""
    _set_active(name, False)


@command.command()
@click.argument("name")
def activate(name: str) -> None:
    """Let a deactivated user in again."""
    _set_active(name, True)


def _set_active(name: str, active: bool) -> None:
    initialize_runtime()

    user = get_user(name)
    set_active(user, active, actor=get_operator())
    click.echo(f"{'Activated' if active else 'Deactivated'} {user}.")
