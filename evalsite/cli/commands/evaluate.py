import sys
from pathlib import Path

import click

from cases.parsers import read_run
from cases.scorecards.graded_run import grade_outputs
from cases.scorecards.markdown import render_scorecard_markdown
from cases.scorecards.scorecard import build_scorecard
from cases.scorecards.text_report import format_scorecard_lines
from evalcore.errors import InputError
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.source import InputSource
from evalsite.cli.layout_options import add_layout_options, print_notices
from evalsite.cli.options import INPUT_FILE, OUTPUT_FILE, json_option, write_file


@click.command()
@click.option("--cases", type=INPUT_FILE, help="The cases and their checks. Without it, outputs are unchecked.")
@click.option("--outputs", type=INPUT_FILE, required=True, help="The outputs to grade.")
@click.option("--label", metavar="TEXT", help="The scorecard's title. Default: the outputs file's name.")
@click.option("--json-report", type=OUTPUT_FILE, help="Write the scorecard as JSON.")
@click.option("--markdown-report", type=OUTPUT_FILE, help="Write the scorecard as Markdown.")
@click.option("--min-pass-rate", type=float, metavar="X", help="Exit 1 below this share, from 0 to 1.")
@add_layout_options
@json_option
def command(
    cases: InputSource | None,
    outputs: InputSource,
    label: str | None,
    json_report: Path | None,
    markdown_report: Path | None,
    min_pass_rate: float | None,
    layout: TableLayout,
    as_json: bool,
) -> None:
    """Run the hard checks on files, with no database and no key.

    \b
    evalsite evaluate --cases cases.jsonl --outputs v1.jsonl --json-report v1.json
    """
    if min_pass_rate is not None and not 0 <= min_pass_rate <= 1:
        raise InputError(f"--min-pass-rate must be from 0 to 1, such as 0.95, not {min_pass_rate:g}.")
    notices: list[str] = []
    # In one expression, so that the texts are freed before a large report is written.
    scorecard = build_scorecard(
        label or Path(outputs.name).stem,
        grade_outputs(*read_run(outputs, cases, layout, notices), outputs.name).iter_outcomes(),
    )
    print_notices(notices)
    if json_report:
        write_file(json_report, scorecard.model_dump_json(indent=2) + "\n")
    if markdown_report:
        write_file(markdown_report, render_scorecard_markdown(scorecard))
    click.echo(scorecard.model_dump_json(indent=2) if as_json else "\n".join(format_scorecard_lines(scorecard)))
    if min_pass_rate is None:
        return
    if not scorecard.total:
        raise InputError("--min-pass-rate needs hard checks, and no case has any.")
    if scorecard.passed / scorecard.total < min_pass_rate:
        counts = f"{scorecard.passed:,} of {scorecard.total:,}"
        click.echo(f"{counts} is below the minimum of {min_pass_rate:g}.", err=True)
        sys.exit(1)
