import click

from evalsite.startup import initialize_runtime
lazy from evalsite.server.runner import run_server

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port."
)


@click.command()
@port_option
@click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 lets other machines in.")
def command(port: int, host: str) -> None:
    """Run the web server and, unless EVALSITE_REDIS_URL is set, the worker.

    Until the owner has set a password, each start prints a sign-in link that works once.
    For a team, put an HTTPS proxy in front and set EVALSITE_PUBLIC_URL to its address.
    """
    initialize_runtime()

    run_server(host, port)
