"""The backup format: a zip file that contains a SQLite database, whichever backend it was taken from."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory, TemporaryFile
from typing import IO

from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from evalcore.errors import InputError, Problem
from evalsite.backup import schema_versions
from evalsite.backup.database_copy import copy_rows, get_historical_models, open_scratch_database
from evalsite.data_directory import DATABASE_FILE, ensure_private_file

# Excluded from backups: a session key is its cookie, and would grant access to the live server.
SESSIONS_TABLE = Session._meta.db_table


def write_backup(path: Path) -> None:
    """Write a consistent snapshot to `path` atomically, without blocking writers."""
    _check_output_path(path)
    with _open_unlinked_database(path.parent) as (target, database_file):
        copy_live_database(target)
        write_archive(database_file, path)


def copy_live_database(target: BaseDatabaseWrapper) -> None:
    """Copy the schema and every row except sessions into `target`, an empty SQLite database."""
    (_copy_from_sqlite if connection.vendor == "sqlite" else _copy_from_postgresql)(target)


def write_archive(database_file: IO[bytes], path: Path) -> None:
    """Compress `database_file` into an unlinked file, then replace `path` with the result atomically."""
    with TemporaryFile(dir=path.parent) as archive:
        with (
            zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zip_file,
            zip_file.open(DATABASE_FILE, "w", force_zip64=True) as entry,
        ):
            shutil.copyfileobj(database_file, entry, 2**20)
        archive.seek(0)
        with NamedTemporaryFile(
            dir=path.parent, prefix=f"{path.name}.", suffix=".partial", delete_on_close=False
        ) as partial:
            shutil.copyfileobj(archive, partial, 2**20)
            partial.flush()
            os.fsync(partial.fileno())
            partial.close()
            Path(partial.name).replace(path)


@contextmanager
def _open_unlinked_database(parent: Path) -> Iterator[tuple[BaseDatabaseWrapper, IO[bytes]]]:
    """Yield an empty SQLite database and its file. On POSIX it has no name, so it cannot outlive the process."""
    with TemporaryDirectory(dir=parent, prefix=".evalsite-backup-") as directory:
        path = ensure_private_file(Path(directory, DATABASE_FILE))
        with path.open("rb") as database_file, open_scratch_database(path) as database:
            database.ensure_connection()
            shutil.rmtree(directory, ignore_errors=True)
            yield database, database_file


def unpack_backup(path: Path, output_directory: Path) -> Path:
    """Extract the database in `path` into `output_directory`, verifying the zip checksum. Return its path."""
    database_path = ensure_private_file(output_directory / DATABASE_FILE)
    try:
        with zipfile.ZipFile(path) as zip_file, zip_file.open(DATABASE_FILE) as entry, database_path.open("wb") as file:
            shutil.copyfileobj(entry, file, 2**20)
    except zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError:
        raise build_corrupt_backup_error(path) from None
    return database_path


def build_corrupt_backup_error(path: Path) -> InputError:
    return InputError(Problem("this is not an evalsite backup, or it is damaged. Nothing was changed.", str(path)))


def _check_output_path(path: Path) -> None:
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(Problem("its directory does not exist or is not writable.", str(path)))
    if not path.exists() or (path.is_file() and path.stat().st_size == 0):
        return
    if not (path.is_file() and zipfile.is_zipfile(path) and zipfile.Path(path, DATABASE_FILE).exists()):
        raise InputError(Problem("exists and is not a backup, so it was not overwritten.", str(path)))


def _copy_from_sqlite(target: BaseDatabaseWrapper) -> None:
    quote = target.ops.quote_name
    with target.constraint_checks_disabled(), target.cursor() as cursor:
        cursor.execute("PRAGMA busy_timeout=30000")
        cursor.execute("ATTACH %s AS live", [str(connection.settings_dict["NAME"])])
        with transaction.atomic(target.alias):  # one read transaction on the live database
            schema = cursor.execute(
                "SELECT type, name, sql FROM live.sqlite_master WHERE name NOT GLOB 'sqlite_*'"
            ).fetchall()
            for _, _, statement in sorted(schema, key=lambda entry: entry[0] != "table"):
                cursor.execute(statement)
            for table in (name for kind, name, _ in schema if kind == "table" and name != SESSIONS_TABLE):
                cursor.execute(f"INSERT INTO main.{quote(table)} SELECT * FROM live.{quote(table)}")
            cursor.execute("DELETE FROM main.sqlite_sequence")
            cursor.execute("INSERT INTO main.sqlite_sequence SELECT * FROM live.sqlite_sequence")
        cursor.execute("DETACH live")


def _copy_from_postgresql(target: BaseDatabaseWrapper) -> None:
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        applied = schema_versions.get_applied_migrations()
        schema_versions.reject_newer_schema(applied, "The database")
        schema_versions.migrate_database(target, applied)
        with target.constraint_checks_disabled(), transaction.atomic(target.alias):
            for model in get_historical_models(applied):
                if model._meta.db_table != SESSIONS_TABLE:
                    copy_rows(model, connection, target)
