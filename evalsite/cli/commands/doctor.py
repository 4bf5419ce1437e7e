import sys

import click

from evalcore.errors import UnavailableError
from evalsite.cli.options import json_option, print_json
from evalsite.startup import setup_django
lazy from evalsite.server.doctor import run_diagnostics

COLOR_BY_STATUS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Check the data directory, database, broker, workers and provider settings.

    Run it where the server runs, with the server's settings. It exits 4 if a check fails.
    With EVALSITE_URL set, it first tries that server and the token.
    """
    setup_django()

    diagnostics = list(run_diagnostics())
    is_healthy = all(diagnostic.status != "failed" for diagnostic in diagnostics)
    if as_json:
        print_json({"ok": is_healthy, "checks": [diagnostic._asdict() for diagnostic in diagnostics]})
    else:
        for check, status, detail in diagnostics:
            click.echo(f"{click.style(f'{status:<8}', fg=COLOR_BY_STATUS[status])} {check:<12} {detail}")
    if not is_healthy:
        sys.exit(UnavailableError.exit_code)
