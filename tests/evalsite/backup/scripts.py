"""Python source for tests that need a process with its own database."""

from tests.evalsite.backup.make_first_format import FIRST_FORMAT_DIRECTORY

FIRST_RELEASE_BACKUP = FIRST_FORMAT_DIRECTORY / "backup.zip"
PRELUDE = f"""
import gc
gc.set_threshold(50_000, 20, 20)  # as the command does; migrations allocate many objects
from pathlib import Path
from evalsite.startup import initialize_runtime, setup_django
setup_django()
from django.conf import settings
from django.db import connection, transaction
from evalsite.backup import archive, database_copy, schema_versions
from evalsite.backup.restore import restore_backup
from tests.support.erasure import find_columns_containing
backup = Path({str(FIRST_RELEASE_BACKUP)!r})
"""
LOAD_FIRST_RELEASE = """
(settings.HOME / "source").mkdir()
with database_copy.open_scratch_database(archive.unpack_backup(backup, settings.HOME / "source")) as source:
    applied = schema_versions.get_applied_migrations(source)
    schema_versions.migrate_database(connection, applied)
    with transaction.atomic():
        for model in database_copy.get_historical_models(applied):
            database_copy.copy_rows(model, source, connection)
"""
