"""Options and the generation workflow shared by `generate` and `run`."""

import json
import time
from collections.abc import Callable
from typing import Any

import click

from evalcore.errors import InputError, UnavailableError
from evalcore.formatting import format_usd
from evalsite.cli.options import add_options, project_option
from evalsite.cli.progress import show_progress
from evalsite.client import Client
from evalsite.client.polling import POLL_INTERVAL_SECONDS, wait_for_job
from model_calls.providers.registry import check_exec_cmd
from prompts.generation.run_file import RunFile, build_interning_hook
lazy from prompts.generation.finalization import finish_generation

_OPTIONS = [
    click.option("--exec-cmd", metavar="CMD", help="The command behind the model `exec`, started for each call."),
    click.option(
        "--run", "name", metavar="NAME", help="The stored run's name.  [default: the dataset's, and a number]"
    ),
    click.option("--dataset", metavar="NAME", help="The dataset that the cases belong to.  [default: the file's name]"),
    click.option(
        "--split",
        type=click.Choice(["dev", "holdout", "all"]),
        default="all",
        show_default=True,
        help="Which of the cases to use.",
    ),
    click.option("--repeats", type=int, metavar="N", help="Outputs for each case, to show how much they vary."),
    click.option("--effort", metavar="LEVEL", help="The model's effort: low, medium, high and so on."),
    click.option("--max-tokens", type=int, metavar="N", help="The longest reply.  [default: 2048]"),
    click.option("--reuse", is_flag=True, help="Take replies from the cache where the request is unchanged."),
    click.option("--concurrency", type=int, metavar="N", help="The most calls in flight."),
    click.option("--budget", "budget_usd", type=float, metavar="USD", help="The most to spend."),
    click.option("--branch", help="The branch that the prompt is on."),
    click.option("--commit", help="The commit that the prompt is from."),
    click.option("--experiment-url", metavar="URL", help="The product experiment that the prompt goes into."),
    project_option,
]


def add_generation_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return add_options(command, _OPTIONS)


def run_generation(project: str, exec_cmd: str | None, **plan: Any) -> RunFile:
    """Start a generation and wait for it. Raise `UnavailableError` if every model call failed."""
    check_exec_cmd([plan["model"], plan.get("judge_model")], exec_cmd)
    client = Client(project)
    status = _wait_for_generation(client, client.post("generations/", **plan), exec_cmd)
    if error := status.get("grading_error"):
        raise InputError(f"No run was stored: {error}. Pass --reuse to avoid repeating paid calls.")
    with client.stream("GET", f"generations/{status['id']}/results/") as response:
        results = RunFile.model_construct(**json.loads(response.read(), object_hook=build_interning_hook()))
    if status["state"] == "failed":
        first_error = results.cells[0].get("error")
        raise UnavailableError(f"Every call to {status['model']} failed. The first: {first_error}")
    simulated = " (simulated)" if status["model"] == "demo" else ""
    cost = format_usd(status["cost_usd"])
    summary = f"{status['outputs']:,} outputs from {status['model']}{simulated}, cost {cost}"
    click.echo(f"Stored the run {status['name']}: {summary}.", err=True)
    return results


def _wait_for_generation(client: Client, status: dict[str, Any], exec_cmd: str | None) -> dict[str, Any]:
    last_job_id = None
    while status["state"] not in ("done", "failed"):
        if (job_id := (status["answering"] or status["job"])["id"]) == last_job_id:
            time.sleep(POLL_INTERVAL_SECONDS)  # the next job starts shortly after this job's last call
        else:
            _require_job_done(client, last_job_id := job_id, exec_cmd)
            if client.is_local:
                finish_generation(status["id"])  # another process may have died after the last call
        status = client.get(f"generations/{status['id']}/")
    return status


def _require_job_done(client: Client, job_id: int, exec_cmd: str | None) -> None:
    try:
        with show_progress("calls") as on_progress:
            job = wait_for_job(client, job_id, exec_cmd, on_progress)
    except KeyboardInterrupt, UnavailableError:
        client.post(f"jobs/{job_id}/cancel/")  # otherwise the next worker would resume spending
        raise
    if job.state != "done":
        cost = f" Cost so far: {job.format_cost()}." if job.cost_usd else ""
        raise UnavailableError((job.reason or "The generation was cancelled.") + cost)
