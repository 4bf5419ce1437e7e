from typing import Any

import click

from evalsite.cli.options import criterion_option, json_option, print_json, project_option, run_option
from evalsite.client import Client
lazy from calibration.estimates.schemas import RunEstimates
lazy from calibration.estimates.text_report import format_estimates


@click.command()
@run_option
@criterion_option
@click.option("--margin", type=float, help="Start a plan that stops at this margin: 0.03 is 3 points of a share.")
@click.option("--labels", type=int, metavar="N", help="Start a plan that stops after this many labels.")
@click.option("--raters-per-item", type=int, metavar="N", help="[default: 1]")
@click.option("--seed", type=int, help="Makes the draws repeatable.")
@click.option("--next", "draw_next", is_flag=True, help="Draw the next round of the run's latest plan.")
@project_option
@json_option
def command(run: str, draw_next: bool, project: str, as_json: bool, **goal: Any) -> None:
    """Queue the labels that teach the most about a run, in rounds, and say when to stop.

    With neither a margin nor a number of labels, it reports on the run's latest plan.

    \b
    evalsite plan --run v2 --criterion tone --margin 0.03
    evalsite plan --run v2 --criterion tone --labels 50
    evalsite plan --run v2 --next
    """
    is_new_plan = goal["margin"] is not None or goal["labels"] is not None
    if is_new_plan and draw_next:
        raise click.UsageError("--next continues an existing plan, so it takes no --margin or --labels.")
    client = Client(project)
    plans_path = f"runs/{client.find_run(run)['id']}/plans/"
    if is_new_plan:
        status = client.post(plans_path, **goal)
    else:
        latest = next(
            (plan for plan in client.each(plans_path) if goal["criterion"] in (None, plan["criterion"])), None
        )
        if latest is None:
            raise click.UsageError("The run has no matching sampling plan. Start one with --margin or --labels.")
        path = f"plans/{latest['id']}/"
        status = client.post(path + "rounds/") if draw_next else client.get(path)
    if as_json:
        print_json(status)
    else:
        _print_plan_status(status)


def _print_plan_status(status: dict[str, Any]) -> None:
    if status["estimate"]:
        click.echo("\n".join(format_estimates(RunEstimates.model_validate({"criteria": [status["estimate"]]}))))
    for number, sampling_round in enumerate(status["rounds"], 1):
        counts = "{labelled:,} of {drawn:,} labelled, in queue {queue_id}".format(**sampling_round)
        click.echo(f"Round {number}: {counts}.")
        for item in sampling_round["skipped"]:
            description = f"{item['output_id']}: {item['reason'] or 'no reason given'}"
            click.echo(f"  Skipped {description if item['output_id'] else 'a holdout case'}")
    click.echo(status["advice"])
    if status["state"] == "labelling":
        click.echo(f"Raters find it on the server at /label/?queue={status['rounds'][-1]['queue_id']}")
