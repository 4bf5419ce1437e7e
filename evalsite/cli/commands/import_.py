from pathlib import Path

import click

from cases.parsers import read_cases
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.source import InputSource
from evalsite.cli.layout_options import add_layout_options, print_notices
from evalsite.cli.options import INPUT_FILE, json_option, print_json, project_option
from evalsite.client import Client
from ingestion.imports.schemas import ImportResult


@click.command()
@click.argument("kind", type=click.Choice(["labels", "judgments", "rulings", "all", "cases"]))
@click.argument("file", type=INPUT_FILE)
@click.option("--run", metavar="NAME", help="The run that the scores are of. `all` makes it.")
@click.option("--dataset", metavar="NAME", help="The dataset that cases go into, or come from.")
@click.option(
    "--rubric",
    metavar="FILE|NAME",
    help="A rubric file, or a stored rubric. Default: the run's, or else one inferred from the values.",
)
@click.option(
    "--sample",
    type=click.Choice(["random"]),
    help="Declare the labelled outputs a random sample of the run, so that estimates may use them.",
)
@add_layout_options
@click.option("--dry-run", is_flag=True, help="Check and count, but store nothing.")
@project_option
@json_option
def command(
    kind: str,
    file: InputSource,
    rubric: str | None,
    layout: TableLayout,
    project: str,
    as_json: bool,
    **options: object,
) -> None:
    """Import a file: CSV, TSV, xlsx, JSON or JSONL, or one from Label Studio, promptfoo or eval-lab.

    `all` makes a run from a file that holds the outputs, with any scores beside them. A file is stored
    whole or not at all, and importing it again adds only what has changed.

    \b
    evalsite import labels human.csv --run v2 --rubric rubric.yaml --sample random
    evalsite import judgments results.json --run v2 --map pass=good --map fail=bad
    evalsite import all review.xlsx --run march --column "Anna=human" --column "GPT=model"
    evalsite import cases promptfooconfig.yaml --dataset support
    """
    content: InputSource | list[object] = file
    if kind == "cases":
        # Read here, since a promptfoo config may refer to files that the server cannot see.
        notices: list[str] = []
        content = [case.model_dump(mode="json") for case in read_cases(file, layout, notices=notices)]
        layout = TableLayout()
        print_notices(notices)
    if rubric and Path(rubric).exists():
        options["rubric"] = InputSource.from_path(rubric)
    else:
        options["rubric_name"] = rubric
    payload = Client(project).post("imports/", kind=kind, file=content, layout=layout.model_dump(), **options)
    result = ImportResult.model_validate(payload)
    print_notices(result.notices)
    if as_json:
        print_json(payload)
    else:
        click.echo(result.summary)
