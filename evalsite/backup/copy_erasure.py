"""Apply erasures to the safety copies, keeping each restorable by the version that wrote it."""

import logging
import os
import shutil
import time
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError
from django.db.migrations.exceptions import IrreversibleError
from django.db.models import Max

from evalcore.errors import EvalsiteError
from evalsite.backup import schema_versions
from evalsite.backup.archive import build_corrupt_backup_error, unpack_backup, write_archive
from evalsite.backup.database_copy import open_scratch_database
from evalsite.backup.revocations import Revocations, apply_revocations, read_revocations
from evalsite.backup.safety_copies import delete_copy, open_working_directory
from evalsite.data_directory import DATABASE_FILE, ensure_private_file
from evalweb.storage_errors import DiskFullError, classify_storage_error
from projects.models import AuditEvent

logger = logging.getLogger(__name__)


def erase_from_safety_copies() -> None:
    """Rewrite each copy that predates the latest erasure. Delete one that cannot be read."""
    # Its modification time is the start of the last pass that completed.
    marker = settings.HOME / "copies.erased"
    with open_working_directory() as directory:
        start_time = time.time()
        erasures = AuditEvent.objects.filter(action__endswith=".erased")
        last_erasure = erasures.aggregate(at=Max("at"))["at"]
        if not last_erasure or (marker.exists() and marker.stat().st_mtime > last_erasure.timestamp()):
            return
        copies = settings.HOME.glob("backups/before-*")
        if stale := [path for path in copies if path.stat().st_mtime < last_erasure.timestamp()]:
            revocations = read_revocations()
            for index, path in enumerate(stale):
                _rewrite_or_delete(path, revocations, directory / str(index))
        os.utime(ensure_private_file(marker), (start_time, start_time))


def _rewrite_or_delete(path: Path, revocations: Revocations, directory: Path) -> None:
    directory.mkdir()
    try:
        _rewrite_copy(path, revocations, directory)
    except (DatabaseError, EvalsiteError) as error:
        if isinstance(classify_storage_error(error), DiskFullError):
            raise
        logger.warning("Deleting %s: it may hold erased text, and reading it raised %s.", path, type(error).__name__)
        delete_copy(path)
    shutil.rmtree(directory)


def _rewrite_copy(path: Path, revocations: Revocations, directory: Path) -> None:
    original = path.stat()
    if path.is_dir():
        shutil.copytree(path, directory, dirs_exist_ok=True)
    else:
        unpack_backup(path, directory)
    database_path = directory / DATABASE_FILE
    with open_scratch_database(database_path, alias="default") as database:
        applied = schema_versions.get_applied_migrations(database)
        if not (schema_versions.is_evalsite_schema(applied) and schema_versions.is_sqlite_intact(database)):
            raise build_corrupt_backup_error(path)
        schema_versions.reject_newer_schema(applied, "The safety copy")
        schema_versions.migrate_database(database, schema_versions.get_known_migrations())
        apply_revocations(revocations)
        try:
            schema_versions.replay_migrations(database, applied)
        except IrreversibleError:
            logger.warning("%s keeps a later schema, since a migration cannot be unapplied.", path)
    if path.is_dir():
        with database_path.open("r+b") as database_file:
            os.fsync(database_file.fileno())
        for log in path.glob(f"{DATABASE_FILE}-*"):
            log.unlink()
        database_path.replace(path / DATABASE_FILE)
    else:
        with database_path.open("rb") as database_file:
            write_archive(database_file, path)
    os.utime(path, (original.st_atime, original.st_mtime))  # expiry is based on the modification time
