from pathlib import Path

import click

from evalsite.startup import setup_django
from evalweb.storage_errors import translate_storage_errors
lazy from evalsite.backup.restore import restore_backup
lazy from evalsite.backup.schema_versions import describe_database


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace the data that is already there.")
@click.option(
    "--ignore-unreadable",
    is_flag=True,
    help="Replace a damaged or newer database whose erasures and revocations cannot be read.",
)
def command(file: Path, overwrite: bool, ignore_unreadable: bool) -> None:
    """Check the backup in FILE, and load it. Stop the server and the workers first.

    Erasures and access revocations in the replaced database are applied to the restored data.
    A backup from either database loads into either, so this also moves a team to PostgreSQL:

    \b
      evalsite backup team.zip
      EVALSITE_DATABASE_URL=postgres://evalsite@db/evalsite evalsite restore team.zip
    """
    setup_django()

    with translate_storage_errors():
        safety_copy, unknown_projects = restore_backup(file, overwrite, ignore_unreadable)
    click.echo(f"Restored {file} into {describe_database()}.")
    if safety_copy:
        click.echo(f"The database that it replaced is in {safety_copy}", err=True)
    if unknown_projects:
        click.echo(
            f"This database has no record of what was erased or revoked in {', '.join(sorted(unknown_projects))} "
            "after the backup was made. If anything was, do that again.",
            err=True,
        )
