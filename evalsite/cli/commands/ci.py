import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import click

from evalcore.errors import EvalsiteError
from evalcore.tabular.documents import read_spec
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.source import InputSource
from evalsite.cli.gate_options import GATE_SOURCE, add_gate_options, report_and_exit
from evalsite.cli.layout_options import add_layout_options, print_notices
from evalsite.cli.options import InputPathType
from evalsite.cli.progress import show_progress
from evalsite.client import Client
from evalsite.client.judge_runs import require_done, resolve_judge, start_judge_run, wait_for_judge_run
from judging.schemas import JudgeRunRequest
from prompts.prompt_review.git import GitRepository
from reporting.gates.policy import GatePolicy
from reporting.gates.schemas import GatePlan


@click.command()
@click.option("--outputs", type=GATE_SOURCE, required=True, help="The outputs to store.")
@click.option("--cases", type=GATE_SOURCE, help="Their cases. Without it, cases come from --dataset or `input`.")
@click.option("--dataset", metavar="NAME", help="The dataset that the cases belong to.  [default: the file's name]")
@click.option(
    "--judge",
    "judges",
    type=InputPathType(readable=False),
    multiple=True,
    metavar="FILE",
    help="A judge file, or a stored judge's name. Repeat it for more.  [default: the judges that the policy names]",
)
@click.option("--run", metavar="NAME", help="The run's name.  [default: the commit, and a hash of the files]")
@click.option("--branch", help="The branch that made the outputs.  [default: git's]")
@click.option("--commit", help="The commit that made the outputs.  [default: git's]")
@click.option(
    "--patience",
    type=click.FloatRange(0),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long to retry while the server is unreachable.",
)
@add_layout_options
@add_gate_options
def command(
    project: str,
    patience: float,
    policy: InputSource,
    judges: tuple[str, ...],
    as_json: bool,
    junit: Path | None,
    markdown_report: Path | None,
    **options: Any,
) -> None:
    """Do a whole CI job: push the outputs, judge them, wait, and apply the gate.

    It is safe to run again, and retries across a server restart: nothing is stored or paid for twice.
    It exits as `evalsite gate` does.

    \b
    evalsite ci --cases cases.jsonl --outputs outputs.jsonl --judge judge.yaml \\
        --policy policy.yaml --baseline-branch main
    """
    rules = read_spec(policy, GatePolicy)
    client = Client(project, patience=patience)
    gate = {name: options.pop(name) for name in ("baseline", "baseline_branch", "allow_missing_baseline")}
    run = _push_run(client, **options)
    resolved_judges = [resolve_judge(client, judge) for judge in judges]
    policy_judges = {rule.judge for rule in rules.soft}
    version_ids = [judge.version_id for judge in resolved_judges if judge.name in policy_judges]
    gate |= {"run": run, "policy": policy, "version_ids": version_ids}
    # Validate the policy and the baseline before any paid call.
    plan = GatePlan.model_validate(client.post("gates/plan/", **gate))
    budgets = {judge.version_id: judge.budget for judge in resolved_judges}
    required_runs = [(run, version_id) for version_id in budgets]
    required_runs += [(planned.run, planned.version_id) for planned in plan.judgings]
    for name, version_id in dict.fromkeys(required_runs):
        run_request = JudgeRunRequest(run=name, version_id=version_id, budget_usd=budgets.get(version_id))
        with show_progress("judgments") as on_progress:
            started = start_judge_run(client, run_request)
            progress = require_done(wait_for_judge_run(client, started, on_progress=on_progress))
        click.echo(progress.format_summary(), err=True)
    if plan.baseline:  # pin the judged baseline, even if its branch has a newer run
        gate |= {"baseline": plan.baseline, "baseline_branch": None}
    report_and_exit(client.gate(**gate), as_json, junit, markdown_report)


def _push_run(
    client: Client, run: str | None, branch: str | None, commit: str | None, layout: TableLayout, **fields: Any
) -> str:
    with suppress(EvalsiteError):  # raised outside a git repository
        repository = GitRepository.find_enclosing(Path.cwd())
        commit = commit or repository.resolve_commit("HEAD")
        branch = branch or repository.get_current_branch()
    if not run:
        # The hashed text is fixed, so that a rerun finds the run that an earlier version stored.
        layout_text = ", ".join(f"{name}={value!r}" for name, value in layout if value or name != "scale")
        digest = hashlib.sha256(f"({branch!r}, {fields['dataset']!r}, Layout({layout_text}))".encode())
        for file in filter(None, (fields["cases"], fields["outputs"])):
            digest.update(cast(bytes, file.data))
        run = f"{(commit or 'run')[:8]}-{digest.hexdigest()[:8]}"
    pushed_run = client.post("runs/", name=run, branch=branch, commit=commit, layout=layout.model_dump(), **fields)
    print_notices(pushed_run["notices"])
    verb = "Stored" if pushed_run["created"] else "Already stored:"
    click.echo(f"{verb} run {run}, {pushed_run['items']:,} items.", err=True)
    return pushed_run["name"]
