import click

from evalsite.cli.options import project_option, run_option
from evalsite.client import Client

FIXED_SUFFIXES = {"rubric": "json", "all": "jsonl"}


@click.command()
@click.argument("what", type=click.Choice(["all", "outputs", "labels", "judgments", "scores", "rubric"]))
@run_option
@click.option("--format", "suffix", type=click.Choice(["csv", "jsonl"]), default="csv", show_default=True)
@click.option("--history", is_flag=True, help="Include labels that their rater later changed.")
@click.option("--holdout", is_flag=True, help="Open the holdout, which is logged, and include its cases.")
@project_option
def command(what: str, run: str, suffix: str, project: str, **query: bool) -> None:
    """Write a run's data to standard output.

    `all` is one JSON Lines archive of the run with its rubric, which `import all` and the upload page read.
    Outputs, labels and judgments import again unchanged.
    `scores` is for reading: a row for each output, and a column for each rater and judge.
    `rubric` is the run's criteria, as JSON.

    `all`, `scores`, or both labels and judgments reveal the run's audit split: its existing labels
    then cannot certify a new wording of a judge.

    \b
    evalsite export all --run v2 > v2.jsonl
    evalsite export labels --run v2 > labels.csv
    evalsite export judgments --run v2 --format jsonl > judgments.jsonl
    """
    client = Client(project)
    path = f"runs/{client.find_run(run)['id']}/export/{what}.{FIXED_SUFFIXES.get(what, suffix)}"
    with client.stream("GET", path, params=query) as response:
        for chunk in response.iter_bytes():
            click.echo(chunk, nl=False)
    if withheld_count := response.headers.get("Evalsite-Withheld"):
        click.echo(f"Left out {withheld_count} holdout items. --holdout includes them, and is logged.", err=True)
    if spent_count := response.headers.get("Evalsite-Spent-Labels"):
        click.echo(
            f"This export revealed the audit split of {run}, and spent {spent_count} of its labels: "
            "they cannot certify a new wording of a judge. Existing versions keep their verdicts.",
            err=True,
        )
