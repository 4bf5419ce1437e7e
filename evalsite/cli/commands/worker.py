import click

from evalcore.errors import UnavailableError
from evalsite.startup import initialize_runtime
lazy from evalsite.celery import app
lazy from model_calls.jobs.heartbeat import has_worker_on_this_host
lazy from model_calls.providers.registry import get_configured_providers


@click.command()
@click.option("--check", is_flag=True, help="Only ask whether a worker on this host is alive: exit 0, or 4.")
def command(check: bool) -> None:
    """Run a worker, which makes the model calls.

    With EVALSITE_DATABASE_URL and EVALSITE_REDIS_URL set, any number of workers share the work.
    Without them, `evalsite serve` already has a worker inside it.

    A worker takes only the calls whose provider it has a key or an address for.
    Ctrl-C or SIGTERM stores the calls in flight and hands the rest back.
    """
    initialize_runtime()

    if check:
        if not has_worker_on_this_host():
            raise UnavailableError("No worker is running on this host.")
        return

    click.echo(f"Taking work for: {', '.join(get_configured_providers())}.", err=True)
    app.worker_main(["--quiet", "worker", "--without-heartbeat", "--without-mingle", "--without-gossip"])
