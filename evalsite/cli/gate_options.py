"""Options and reports shared by `gate` and `ci`."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evalcore.tabular.source import InputSource
from evalsite.cli.error_reports import write_reports_on_error
from evalsite.cli.options import (
    OUTPUT_FILE,
    InputPathType,
    add_options,
    json_option,
    print_json,
    project_option,
    write_file,
)
from reporting.gates.renderers import render_junit, render_markdown, render_text
from reporting.gates.schemas import GateOutcome, GateReport

# Converted to an `InputSource` inside `write_reports_on_error`, so a missing file appears in the reports.
GATE_SOURCE = InputPathType(dir_okay=False, readable=False)

_OPTIONS = [
    click.option("--policy", type=GATE_SOURCE, required=True, help="The rules to apply."),
    click.option(
        "--baseline", metavar="NAME", help="The run to compare with, or `latest` for the one before on this branch."
    ),
    click.option("--baseline-branch", metavar="BRANCH", help="Compare with the latest run on this branch."),
    click.option(
        "--allow-missing-baseline",
        is_flag=True,
        help="Skip the comparisons, and say so, when the branch has no run yet.",
    ),
    click.option("--junit", type=OUTPUT_FILE, help="Write JUnit XML here."),
    click.option("--markdown-report", type=OUTPUT_FILE, help="Write Markdown here."),
    json_option,
    project_option,
]


def add_gate_options(command: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(command)
    def run_command(**options: Any) -> None:
        with write_reports_on_error(options["junit"], options["markdown_report"]):
            for param in click.get_current_context().command.params:
                if param.type is GATE_SOURCE and param.name and options[param.name] is not None:
                    options[param.name] = InputSource.from_path(options[param.name])
            command(**options)

    return add_options(run_command, _OPTIONS)


def report_and_exit(report: GateReport, as_json: bool, junit: Path | None, markdown_report: Path | None) -> None:
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        click.echo(render_text(report), nl=False)
    results = report.hard + report.soft
    if skipped := [result.rule for result in results if result.outcome is GateOutcome.SKIPPED]:
        rules = " and ".join(dict.fromkeys(skipped))
        click.echo(f"Warning: with no baseline, {rules} could not be applied.", err=True)
    for path, render in ((junit, render_junit), (markdown_report, render_markdown)):
        if path:
            write_file(path, render(report))
    sys.exit(report.exit_code)
