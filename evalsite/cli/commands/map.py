import click

from evalsite.cli.options import criterion_option, format_change, json_option, print_json, project_option
from evalsite.client import Client


@click.command()
@criterion_option
@click.option("--judge", "judges", multiple=True, metavar="NAME", help="Repeat it for a panel.  [default: all]")
@click.option("--id", "map_id", type=click.IntRange(0), help="Use this stored map instead of fitting one.")
@click.option("--run", metavar="NAME", help="With --json, add this run's raw and mapped scores as `items`.")
@project_option
@json_option
def command(
    criterion: str | None, judges: tuple[str, ...], map_id: int | None, run: str | None, project: str, as_json: bool
) -> None:
    """Fit a map from judges' scores to people's scale, and say whether it helps.

    It is fitted on the tune split and measured on the audit split. Raw scores never change.

    \b
    evalsite map --criterion tone --judge strict --judge lenient
    evalsite map --id 3 --run v2 --json
    """
    if run and not as_json:
        raise click.UsageError("--run lists every item, and needs --json.")
    if map_id is not None and (criterion or judges):
        raise click.UsageError("--criterion and --judge do not apply to a stored map, which has its own.")
    client = Client(project)
    run_id = client.find_run(run)["id"] if run else None
    if map_id is None:
        score_map = client.post("score-maps/", criterion=criterion, judges=list(judges))
    else:
        score_map = client.get(f"score-maps/{map_id}/")
    if run_id:
        score_map["items"] = list(client.each(f"score-maps/{score_map['id']}/runs/{run_id}/"))
    if as_json:
        return print_json(score_map)
    simulated = " (simulated)" * score_map["simulated"]
    click.echo(f"Map {score_map['id']} of {score_map['criterion']}{simulated}, from {', '.join(score_map['judges'])}")
    click.echo(f"  Fitted on {score_map['tune_labels']:,} labelled items of the tune split.")
    for name, key in (("Kappa", "levels"), ("Root mean squared error", "expected")):
        if evaluation := score_map[key]:
            click.echo(f"  {name} on the audit split went {format_change(evaluation)}")
        if evaluation and None not in (evaluation["tune_before"], evaluation["tune_after"]):
            click.echo("    and in cross-validation from {tune_before:.2f} to {tune_after:.2f}".format(**evaluation))
    click.echo(score_map["sentence"])
