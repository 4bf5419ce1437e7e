import click

from evalsite.cli.options import criterion_option, json_option, print_json, project_option, run_option
from evalsite.client import Client


@click.command()
@run_option
@criterion_option
@click.option("--target", default=0.95, show_default=True, help="The share on which people must agree.")
@click.option("--queue", is_flag=True, help="Put the items that the judges may not decide into a labelling queue.")
@click.option("--items", "with_items", is_flag=True, help="With --json, add who decides each item, and how.")
@project_option
@json_option
def command(
    run: str, criterion: str | None, target: float, queue: bool, with_items: bool, project: str, as_json: bool
) -> None:
    """Find the outputs that the judges may decide alone, and send the rest to people.

    The guarantee comes from held-out labels on a random sample of the run.

    \b
    evalsite escalate --run v2 --criterion correct --target 0.9 --queue
    """
    if with_items and not as_json:
        raise click.UsageError("--items lists every item, and needs --json.")
    client = Client(project)
    escalation = client.post(f"runs/{client.find_run(run)['id']}/escalations/", criterion=criterion, target=target)
    path = f"escalations/{escalation['id']}/"
    if queue and escalation["for_people"]:
        escalation = client.post(path + "queue/")
    if with_items:
        escalation["decisions"] = list(client.each(path + "decisions/"))
    if as_json:
        return print_json(escalation)
    click.echo("Coverage  Labels  Agreed  At least")
    for point in (point for point in escalation["curve"] if point["labels"]):
        row = "{coverage:>8.0%}  {labels:>6,}  {agreement:>6.1%}  {at_least:>8.1%}".format(**point)
        click.echo(row + "  chosen" * (point == escalation["chosen"]))
    click.echo(escalation["sentence"] + " (Simulated.)" * escalation["simulated"])
    click.echo(
        "{alone:,} for the judges, {for_people:,} for people, {labelled:,} already labelled.".format(**escalation)
    )
    if escalation["queue_id"]:
        click.echo(f"Raters find theirs on the server at /label/?queue={escalation['queue_id']}")
