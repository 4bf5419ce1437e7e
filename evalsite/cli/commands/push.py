import click

from cases.scorecards.scorecard import ScorecardTotals
from cases.scorecards.text_report import format_headline, format_unrun_checks
from evalcore.formatting import format_count
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.source import InputSource
from evalsite.cli.layout_options import add_layout_options, print_notices
from evalsite.cli.options import INPUT_FILE, json_option, print_json, project_option, run_option
from evalsite.client import Client


@click.command()
@run_option
@click.option("--outputs", type=INPUT_FILE, required=True, help="The outputs to store.")
@click.option(
    "--cases",
    type=INPUT_FILE,
    help="Their cases. Without it, the stored dataset that has their ids, or else the `input` column.",
)
@click.option(
    "--dataset",
    metavar="NAME",
    help="The dataset that the cases belong to; by default, the file's name. "
    "Without --cases, its latest version is used.",
)
@click.option("--branch", help="The branch that made the outputs, so that a gate can find its baseline.")
@click.option("--commit", help="The commit that made the outputs.")
@click.option("--experiment-url", metavar="URL", help="The product experiment that these outputs go into.")
@add_layout_options
@project_option
@json_option
def command(run: str, project: str, as_json: bool, layout: TableLayout, **options: InputSource | str | None) -> None:
    """Store a run's outputs, and grade them with their cases' hard checks.

    Pushing the same run again stores nothing twice.

    \b
    evalsite push --run v2 --cases cases.jsonl --outputs v2.jsonl
    """
    pushed_run = Client(project).post("runs/", name=run, layout=layout.model_dump(), **options)
    print_notices(pushed_run["notices"])
    if as_json:
        return print_json(pushed_run)
    verb = "Stored" if pushed_run["created"] else "Already stored:"
    click.echo(
        f"{verb} run {pushed_run['name']}, {format_count(pushed_run['items'], 'item')}, "
        f"on version {pushed_run['dataset_version']} of the dataset {pushed_run['dataset']}."
    )
    totals = ScorecardTotals(label=run, mean_check_score=None, **pushed_run)
    click.echo("\n".join([f"Hard checks: {format_headline(totals)}.", *format_unrun_checks(totals)]))
