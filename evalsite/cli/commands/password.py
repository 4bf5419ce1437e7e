import click

from evalsite.startup import initialize_runtime
from evalweb.storage_errors import translate_storage_errors
lazy from projects.absolute_urls import build_absolute_url
lazy from projects.access import get_operator
lazy from projects.accounts.services import get_user, set_password
lazy from projects.secrets import issue_sign_in_path


@click.command()
@click.argument("name", default="owner")
@click.option("--link", is_flag=True, help="Print a sign-in link that works once, so they choose their own.")
def command(name: str, link: bool) -> None:
    """Reset the password of the user NAME (by default, owner). Run it where the server runs.

    \b
      evalsite password             # asks for the owner's new password
      evalsite password NAME --link
    """
    initialize_runtime()

    with translate_storage_errors():
        get_operator()
        user = get_user(name)
        if not user.is_active:
            raise click.UsageError(f"{user} is deactivated. First run: evalsite user activate {user}")
        if link:
            click.echo(build_absolute_url(None, issue_sign_in_path(user, landing="/account/")))
            return
        set_password(user, click.prompt("New password", hide_input=True, confirmation_prompt=True, err=True))
    click.echo(f"Set the password of {user}, and signed them out everywhere.")
