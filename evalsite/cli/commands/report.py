import click

from evalsite.cli.options import json_option, project_option, run_option
from evalsite.client import Client
lazy from reporting.runs.schemas import RunReport
lazy from reporting.runs.text_report import iter_run_report_lines


@click.command()
@run_option
@click.option("--holdout", is_flag=True, help="List holdout outputs too. This goes in the audit log.")
@project_option
@json_option
def command(run: str, holdout: bool, project: str, as_json: bool) -> None:
    """Show a run's hard results, its soft scores, and whether its judges agree with people.

    \b
    evalsite report --run v2 --json
    """
    client = Client(project)
    stored_run = client.find_run(run)
    if holdout and stored_run["holdout_cases"]:
        client.post(f"datasets/{stored_run['dataset_id']}/holdout/")
    elif stored_run["holdout_cases"]:
        click.echo("Holdout outputs count in the totals. They are listed once --holdout opens them.", err=True)
    path = f"runs/{stored_run['id']}/report/"
    if as_json:
        with client.stream("GET", path) as response:
            click.echo(response.read())
        return

    click.echo("\n".join(iter_run_report_lines(RunReport.model_validate(client.get(path, failures_only=True)))))
