import webbrowser

import click
lazy from django.urls import reverse

from evalsite.cli.commands.serve import port_option
from evalsite.startup import initialize_runtime
lazy from evalsite.demo.loader import DEMO_SLUG, load_demo_project
lazy from evalsite.server.runner import run_server


@click.command()
@port_option
@click.option("--no-browser", is_flag=True, help="Print the sign-in link without opening it.")
def command(port: int, no_browser: bool) -> None:
    """Serve, with a sample project, and print a sign-in link that works once.

    It needs no key and no other service. The sample is the project `demo`: its cases are synthetic,
    and its outputs, raters and judge are simulated.
    """
    initialize_runtime()

    load_demo_project()
    on_link = None if no_browser else webbrowser.open
    run_server(
        "127.0.0.1", port, always_print_link=True, on_link=on_link, redirect_path=reverse("home", args=[DEMO_SLUG])
    )
