from pathlib import Path

import click

from cases.regressions.comparison import compare_results
from cases.scorecards.markdown import render_comparison_markdown
from cases.scorecards.scorecard_files import read_report
from cases.scorecards.text_report import format_change_lines, format_headline
from evalcore.formatting import replace_control_characters
from evalcore.tabular.source import InputSource
from evalsite.cli.options import INPUT_FILE, OUTPUT_FILE, json_option, print_json, write_file


@click.command()
@click.argument("reports", nargs=-1, required=True, type=INPUT_FILE, metavar="REPORT.json...")
@click.option("--markdown-report", type=OUTPUT_FILE, help="Write the comparison as Markdown.")
@json_option
def command(reports: tuple[InputSource, ...], markdown_report: Path | None, as_json: bool) -> None:
    """Compare reports from `evaluate`, each against the first.

    \b
    evalsite compare v0.json v1.json v2.json --markdown-report comparison.md
    """
    scorecards, (baseline, *others) = zip(*map(read_report, reports), strict=True)
    changes = [compare_results(baseline, results) for results in others]
    if markdown_report:
        write_file(markdown_report, render_comparison_markdown(scorecards, changes))
    if as_json:
        totals = [scorecard.model_dump(mode="json") for scorecard in scorecards]
        print_json({"reports": totals, "changes": [change.model_dump(mode="json") for change in changes]})
        return
    for scorecard in scorecards:
        click.echo(replace_control_characters(f"{scorecard.label}: {format_headline(scorecard)}"))
    for scorecard, change in zip(scorecards[1:], changes, strict=True):
        click.echo("\n" + "\n".join(format_change_lines(f"From {scorecards[0].label} to {scorecard.label}", change)))
