import click

from evalcore.tabular.layout import TableLayout
from evalcore.tabular.source import InputSource
from evalsite.cli.layout_options import add_layout_options, print_notices
from evalsite.cli.options import INPUT_FILE, json_option, print_json, project_option
lazy from calibration.estimates.estimators import estimate_files
lazy from calibration.estimates.schemas import RunDifferences, RunEstimates
lazy from calibration.estimates.text_report import format_differences, format_estimates
lazy from calibration.evidence.file_loader import read_evidence
lazy from evalsite.client import Client


@click.command()
@click.option("--rubric", type=INPUT_FILE, help="The rubric.  [default: inferred from the scores]")
@click.option("--labels", type=INPUT_FILE, help="People's scores of some outputs.")
@click.option("--judgments", type=INPUT_FILE, help="The judges' scores of them all.  [default: in the labels file]")
@click.option("--outputs", type=INPUT_FILE, help="The outputs, for clustering by case and better predictions.")
@click.option("--sample", type=click.Choice(["random"]), help="Declare the labelled outputs a random sample.")
@click.option("--run", metavar="NAME", help="A stored run, in place of the files.")
@click.option("--baseline", metavar="NAME", help="With --run: give the difference from this run instead.")
@add_layout_options
@project_option
@json_option
def command(
    run: str | None,
    baseline: str | None,
    sample: str | None,
    project: str,
    layout: TableLayout,
    as_json: bool,
    **files: InputSource | None,
) -> None:
    """Say what people would score every output, from judges on all and labels on a few.

    Labels count only if they are a random sample, or are on every output.

    \b
    evalsite estimate --rubric rubric.yaml --labels human.csv --judgments judges.csv --sample random
    evalsite estimate --run v2
    evalsite estimate --run v2 --baseline v1
    """
    if run and (sample or any(files.values())):
        raise click.UsageError("Give either --run or files. To add labels to a run, use `evalsite import`.")
    if run:
        return _print_run_estimates(project, run, baseline, as_json)
    if baseline or not (labels := files["labels"]):
        raise click.UsageError("--baseline needs --run." if baseline else "Give --labels, or --run.")

    evidence = read_evidence(
        files["rubric"], labels, files["judgments"], files["outputs"], layout=layout, random=bool(sample)
    )
    print_notices(evidence.scores.notices)
    estimates = estimate_files(evidence)
    click.echo(estimates.model_dump_json(indent=2) if as_json else "\n".join(format_estimates(estimates)).rstrip())


def _print_run_estimates(project: str, run: str, baseline: str | None, as_json: bool) -> None:
    client = Client(project)
    path = f"runs/{client.find_run(run)['id']}/"
    if baseline:
        payload = client.get(path + "differences/", baseline_id=client.find_run(baseline)["id"])
        lines = format_differences(RunDifferences.model_validate(payload))
    else:
        payload = client.get(path + "estimates/")
        lines = format_estimates(RunEstimates.model_validate(payload))
    if as_json:
        print_json(payload)
    else:
        click.echo("\n".join(lines).rstrip())
