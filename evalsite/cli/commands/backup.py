from pathlib import Path

import click

from evalcore.errors import InputError
from evalsite.startup import setup_django
from evalweb.storage_errors import translate_storage_errors
lazy from evalsite.backup.archive import write_backup
lazy from evalsite.backup.schema_versions import describe_database, get_applied_migrations, is_evalsite_schema


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Save every project to FILE, even while the server runs.

    Run it where the server runs, with the server's settings. It replaces an earlier backup of the same name.

    \b
      evalsite backup evalsite-monday.zip
    """
    setup_django()

    with translate_storage_errors():
        if not is_evalsite_schema(get_applied_migrations()):
            raise InputError(f"There is nothing to back up in {describe_database()}.")
        write_backup(file)
    click.echo(f"Saved {describe_database()} to {file} ({file.stat().st_size / 1e6:,.2f} MB).")
