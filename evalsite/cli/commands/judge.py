import click

from evalcore.errors import InputError
from evalcore.formatting import format_count, format_usd
from evalsite.cli.options import json_option, print_json, project_option, run_option
from evalsite.cli.progress import show_progress
from evalsite.client import Client
from evalsite.client.judge_runs import (
    build_judge_run_request,
    estimate_judge_run,
    require_done,
    start_judge_run,
    wait_for_judge_run,
)
from judging.schemas import JudgeCostEstimate, JudgeProgress
from model_calls.jobs.schemas import MAX_CONCURRENCY


@click.command()
@run_option
@click.option("--judge", required=True, metavar="FILE", help="A judge file, or the name of a stored judge.")
@click.option("--wait", is_flag=True, help="Wait until every judgment has ended.")
@click.option(
    "--concurrency",
    type=click.IntRange(1, MAX_CONCURRENCY),
    metavar="N",
    help="The most calls in flight, over all workers. By default it adapts to the provider.",
)
@click.option("--budget", type=click.FloatRange(0), metavar="USD", help="The most to spend, in place of the file's.")
@click.option("--batch", is_flag=True, help="Use Anthropic's Message Batches: half price, up to 24 hours.")
@click.option("--estimate", "only_estimate", is_flag=True, help="Print the cost, and start nothing.")
@click.option("--cancel", is_flag=True, help="Cancel this judge's work on the run. Judging again resumes it.")
@click.option("--exec-cmd", metavar="CMD", help="The command that stands for the model `exec`.")
@project_option
@json_option
def command(
    run: str,
    judge: str,
    wait: bool,
    concurrency: int | None,
    budget: float | None,
    batch: bool,
    only_estimate: bool,
    cancel: bool,
    exec_cmd: str | None,
    project: str,
    as_json: bool,
) -> None:
    """Have a judge score a run's outputs against its rubric.

    It is safe to run again. Scores that are stored cost nothing, a run that stopped is resumed,
    and once it has ended, only its errors are tried again.

    \b
      evalsite judge --run nightly --judge judge.yaml --estimate
      evalsite judge --run nightly --judge judge.yaml --wait

    With --wait, it exits 0 once every judgment is a score or an error, and 4 if the provider
    cannot be used or rejects every call, or a budget is spent. With no server named, it makes
    the calls itself.
    """
    client = Client(project)
    if exec_cmd and not (wait and client.is_local):
        raise InputError("--exec-cmd needs --wait, and works only on the local data directory.")
    run_id = client.find_run(run)["id"]
    run_request = build_judge_run_request(
        client, run, judge, concurrency=concurrency, budget_usd=budget, in_batches=batch
    )
    if cancel:
        return _cancel_judge_run(client, run_id, run_request.version_id, run_request.judge, as_json)
    estimate = estimate_judge_run(client, run_request)
    if only_estimate:
        return print_json(estimate.model_dump()) if as_json else click.echo(_format_estimate(estimate))
    progress = start_judge_run(client, run_request)
    if progress.pending:
        click.echo(_format_estimate(estimate), err=True)
    if wait:
        with show_progress("judgments") as on_progress:
            progress = wait_for_judge_run(client, progress, exec_cmd, on_progress)
    _print_progress(progress, as_json)
    if wait:
        require_done(progress)
    if progress.reason:
        click.echo(progress.reason, err=True)


def _cancel_judge_run(client: Client, run_id: int, version_id: int | None, name: str | None, as_json: bool) -> None:
    for judge_run in client.each("judge-runs/", run_id=run_id, version_id=version_id):
        if judge_run["state"] == "running" and name in (None, judge_run["judge"]):
            cancelled = client.post(f"judge-runs/{judge_run['id']}/cancel/")
            return _print_progress(JudgeProgress(**cancelled), as_json)
    raise InputError(f"Nothing to cancel: {name or 'this judge version'} is not judging run {run_id}.")


def _format_estimate(estimate: JudgeCostEstimate) -> str:
    cost = "at no cost" if estimate.cost_usd == 0 else "at a price that is not known"
    if estimate.cost_usd:
        cost = f"about {format_usd(estimate.cost_usd)} before the cache"
    return f"{format_count(estimate.calls, 'call')} for {format_count(estimate.items, 'item')}, {cost}."


def _print_progress(progress: JudgeProgress, as_json: bool) -> None:
    if as_json:
        return print_json(progress.model_dump(mode="json"))
    click.echo(progress.format_summary())
