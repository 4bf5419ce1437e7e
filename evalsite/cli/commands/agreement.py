from pathlib import Path

import click

from evalcore.tabular.layout import TableLayout
from evalcore.tabular.source import InputSource
from evalsite.cli.layout_options import add_layout_options, print_notices
from evalsite.cli.options import INPUT_FILE, OUTPUT_FILE, json_option, write_file
lazy from calibration.agreement.report import compute_file_agreement, describe_sources
lazy from calibration.agreement.report_documents import render_agreement_html, render_agreement_markdown
lazy from calibration.agreement.schemas import AgreementThresholds
lazy from calibration.agreement.text_report import render_agreement_text
lazy from calibration.evidence.file_loader import read_evidence

REPORT_TITLE = "Agreement with people"


@click.command()
@click.option("--rubric", type=INPUT_FILE, help="The rubric.  [default: inferred from the scores]")
@click.option("--labels", type=INPUT_FILE, required=True, help="People's scores.")
@click.option("--judgments", type=INPUT_FILE, help="The judges' scores.  [default: in the labels file]")
@click.option("--outputs", type=INPUT_FILE, help="The outputs, for clustering by case, slices and probes.")
@click.option("--min-kappa", type=float, default=0.6, show_default=True, help="What a trusted judge must clear.")
@click.option(
    "--margin",
    type=float,
    default=0.2,
    show_default=True,
    help="The replacement test's: 0.2 for experts, 0.15 for skilled raters, 0.1 for a crowd.",
)
@click.option(
    "--disagreements",
    type=click.IntRange(0),
    default=5,
    show_default=True,
    metavar="N",
    help="How many of each judge's worst disagreements to list.",
)
@click.option("--html-report", type=OUTPUT_FILE, help="Write the report as one HTML file, with its pictures.")
@click.option("--markdown-report", type=OUTPUT_FILE, help="Write the report as Markdown.")
@add_layout_options
@json_option
def command(
    rubric: InputSource | None,
    labels: InputSource,
    judgments: InputSource | None,
    outputs: InputSource | None,
    min_kappa: float,
    margin: float,
    disagreements: int,
    html_report: Path | None,
    markdown_report: Path | None,
    layout: TableLayout,
    as_json: bool,
) -> None:
    """Say whether each judge agrees with people, from files alone.

    It exits 0 once it has measured, whatever the verdicts.

    \b
    evalsite agreement --rubric rubric.yaml --labels human.csv --judgments judges.csv
    evalsite agreement --labels sheet.xlsx --json
    """
    thresholds = AgreementThresholds.parse({"min_kappa": min_kappa, "margin": margin})
    files = read_evidence(rubric, labels, judgments, outputs, layout=layout)
    print_notices(files.scores.notices)
    report = compute_file_agreement(files, thresholds, disagreements)
    if html_report or markdown_report:
        provenance = describe_sources(filter(None, (rubric, labels, judgments, outputs)))
    if html_report:
        write_file(html_report, render_agreement_html(report, REPORT_TITLE, provenance))
    if markdown_report:
        write_file(markdown_report, render_agreement_markdown(report, REPORT_TITLE, provenance))
    click.echo(report.model_dump_json(indent=2) if as_json else render_agreement_text(report))
