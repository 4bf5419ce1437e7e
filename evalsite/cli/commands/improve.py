from typing import Any

import click

from evalcore.errors import UnavailableError
from evalcore.stats.interval import IntervalEstimate
from evalsite.cli.options import criterion_option, format_change, json_option, print_json, project_option
from evalsite.client import Client
from evalsite.client.polling import wait_for_job
lazy from calibration.estimates.text_report import describe_attempts, format_outcome


@click.command()
@click.option("--judge", metavar="NAME", help="Propose a new version of this stored judge.")
@criterion_option
@click.option("--examples", type=int, metavar="N", help="How many worked examples to add.  [default: 4]")
@click.option("--model", help="The model that drafts the guidance.  [default: the judge's own]")
@click.option("--accept", type=click.IntRange(0), metavar="ID", help="Make this proposal the current version.")
@click.option("--reject", type=click.IntRange(0), metavar="ID", help="Turn this proposal down.")
@project_option
@json_option
def command(accept: int | None, reject: int | None, project: str, as_json: bool, **options: Any) -> None:
    """Propose a judge version from its disagreements with people, and try it on the audit split.

    It waits for the result and prints the change to the prompt. Nothing is used until you accept it.

    \b
    evalsite improve --judge strict --criterion tone
    evalsite improve --accept 7
    """
    if sum(choice is not None for choice in (options["judge"], accept, reject)) != 1:
        raise click.UsageError("Give one of --judge, --accept and --reject.")
    client = Client(project)
    if options["judge"] is None:
        proposal = client.post(f"proposals/{reject if accept is None else accept}/decision/", accept=reject is None)
    else:
        proposal = _wait_for_proposal(client, client.post("proposals/", **options))
    if as_json:
        print_json(proposal)
    else:
        _print_proposal(proposal)
    if proposal["reason"]:
        raise UnavailableError(proposal["reason"])


def _wait_for_proposal(client: Client, proposal: dict[str, Any]) -> dict[str, Any]:
    """Wait for each job in turn: the drafting job starts the judging jobs."""
    while proposal["job_ids"]:
        wait_for_job(client, proposal["job_ids"][0])
        proposal = client.get(f"proposals/{proposal['id']}/")
    return proposal


def _print_proposal(proposal: dict[str, Any]) -> None:
    heading = "Proposal {id}, from {judge} v{base_version}, on {criterion}: {state}".format(**proposal)
    click.echo(heading + " (simulated)" * proposal["simulated"])
    if proposal["state"] != "ready":
        return
    for span in proposal["diff"]:
        if span["kind"] != "same":
            sign = "+" if span["kind"] == "added" else "-"
            click.echo("\n".join(f"{sign} {line}" for line in span["text"].strip().splitlines()))
    for result in proposal["results"]:
        click.echo(f"{result['criterion']}: {format_outcome(result['outcome'])}")
        click.echo(f"  Kappa went {format_change(result)}")
        click.echo(f"  Paired change: {IntervalEstimate(**result['gain']).format_text('+.2f')}")
        click.echo("  Judge errors: {errors_before} before, {errors_after} after".format(**result))
    click.echo(describe_attempts(proposal["tries"]))
    click.echo(f"To use v{proposal['version']}: evalsite improve --accept {proposal['id']}")
