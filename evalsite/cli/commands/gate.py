from pathlib import Path
from typing import Any

import click

from evalsite.cli.gate_options import add_gate_options, report_and_exit
from evalsite.cli.options import InputPathType, run_option
from evalsite.client import Client
lazy from evalsite.client.judge_runs import resolve_judge


@click.command()
@run_option
@click.option(
    "--judge",
    "judges",
    type=InputPathType(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="Use the version that this judge file describes.  [default: the last to judge the run]",
)
@add_gate_options
def command(
    project: str,
    judges: tuple[Path, ...],
    as_json: bool,
    junit: Path | None,
    markdown_report: Path | None,
    **options: Any,
) -> None:
    """Decide whether a stored run may ship.

    Exits 0 if it passes, 1 if a rule fails, and 3 if the evidence cannot decide. A soft rule decides only
    when its judge is trusted to agree with people.

    \b
    evalsite gate --run v2 --baseline v1 --policy policy.yaml
    """
    client = Client(project)
    version_ids = [resolve_judge(client, judge).version_id for judge in judges]
    report_and_exit(client.gate(version_ids=version_ids, **options), as_json, junit, markdown_report)
