import click

from evalsite.cli.options import json_option, print_json
from evalsite.client import Client

# The client's paths are relative to one project, whose parent is the collection of projects.
PROJECTS_PATH = "../"


@click.group()
def command() -> None:
    """Create and list projects. Only `default` exists without being created.

    \b
    evalsite project create shop --name "Shop assistant"
    """


@command.command("create")
@click.argument("slug")
@click.option("--name", help="The name shown on pages.  [default: SLUG]")
@json_option
def create_project(slug: str, name: str | None, as_json: bool) -> None:
    """Create the project that `--project SLUG` selects. Run it where the server runs."""
    project = Client().post(PROJECTS_PATH, slug=slug, name=name or slug)
    if as_json:
        return print_json(project)
    click.echo(f"Created the project {project['slug']}.")


@command.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List the projects that you are a member of, with your role in each."""
    projects = list(Client().each(PROJECTS_PATH))
    if as_json:
        return print_json(projects)
    for project in projects:
        click.echo(f"{project['slug']}  {project['role']}  {project['name']}")
