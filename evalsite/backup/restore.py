"""Replace the database with a backup, atomically."""

import gc
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from evalcore.errors import ConflictError, UnavailableError
from evalsite.backup import schema_versions
from evalsite.backup.archive import build_corrupt_backup_error, copy_live_database, unpack_backup, write_backup
from evalsite.backup.database_copy import copy_rows, get_historical_models, open_scratch_database
from evalsite.backup.revocations import Revocations, apply_revocations, read_revocations
from evalsite.backup.safety_copies import build_safety_copy_path, open_working_directory
from evalsite.backup.upgrade import acquire_upgrade_lock, has_data
from evalsite.data_directory import CONNECTIONS_LOCK_FILE, DATABASE_FILE, ensure_private_file, set_journal_mode
from evalweb.storage_errors import DiskFullError, classify_storage_error


class RestoreResult(NamedTuple):
    safety_copy: Path | None  # a copy of the replaced database
    unknown_projects: set[str]  # slugs of projects whose later erasures and revocations are unknown


def restore_backup(path: Path, overwrite: bool, ignore_unreadable: bool = False) -> RestoreResult:
    """With `ignore_unreadable`, replace a database even if its erasures and revocations cannot be read."""
    with open_working_directory() as directory:
        source_path = unpack_backup(path, directory)
        with open_scratch_database(source_path) as source:
            _validate_backup(source, path)
            schema_versions.migrate_database(source, schema_versions.get_known_migrations())
        with acquire_upgrade_lock():
            occupied = _is_occupied()
            if occupied and not overwrite:
                raise ConflictError("The database already contains data. To replace it all, add --overwrite.")
            _require_not_in_use()
            try:
                revocations = _read_live_revocations(directory)
            except DatabaseError as error:
                if not ignore_unreadable:
                    raise _build_unreadable_error(error) from None
                revocations = Revocations()
            with open_scratch_database(source_path, alias="default"):
                unknown_projects = apply_revocations(revocations)
            _require_not_in_use()  # applying revocations can take minutes
            load = _swap_sqlite if connection.vendor == "sqlite" else _load_postgresql
            return RestoreResult(load(source_path, keep_old=occupied), unknown_projects)


def _read_live_revocations(directory: Path) -> Revocations:
    """Read an older database through a migrated copy in `directory`, since the models describe only this schema."""
    applied, known = schema_versions.get_applied_migrations(), schema_versions.get_known_migrations()
    if not applied:
        return Revocations()
    if not applied < known:
        return read_revocations()
    path = directory / "live.sqlite3"
    with open_scratch_database(path) as target:
        copy_live_database(target)
        schema_versions.migrate_database(target, known)
    with open_scratch_database(path, alias="default"):
        return read_revocations()


def _build_unreadable_error(error: DatabaseError) -> UnavailableError:
    if isinstance(storage_error := classify_storage_error(error), DiskFullError):
        return storage_error
    cause = str(error).partition("\n")[0]
    return UnavailableError(
        f"Cannot read the erasures and revocations in {schema_versions.describe_database()} ({cause}). "
        "It may be damaged, or of a newer version. Nothing was changed. To replace it anyway, add "
        "--ignore-unreadable: text erased and access revoked after the backup was made will then come back."
    )


def _validate_backup(source: BaseDatabaseWrapper, path: Path) -> None:
    try:
        is_intact = schema_versions.is_sqlite_intact(source)
        applied = schema_versions.get_applied_migrations(source)
    except DatabaseError:
        raise build_corrupt_backup_error(path) from None
    if not is_intact or not schema_versions.is_evalsite_schema(applied):
        raise build_corrupt_backup_error(path)
    schema_versions.reject_newer_schema(applied, "The backup")


def _is_occupied() -> bool:
    try:
        applied = schema_versions.get_applied_migrations()
        schema_versions.reject_foreign_schema(applied)
        return bool(applied) and has_data()
    except DatabaseError:
        if connection.vendor != "sqlite":
            raise
        return True  # a corrupt file still requires --overwrite and a safety copy


def _swap_sqlite(source_path: Path, keep_old: bool) -> Path | None:
    live_path = Path(connection.settings_dict["NAME"])
    set_journal_mode(source_path)
    with source_path.open("r+b") as file:
        os.fsync(file.fileno())
    safety_copy = build_safety_copy_path("before-restore") if keep_old else None
    if safety_copy:
        safety_copy.mkdir(mode=0o700)
        # A hard link, so that the live path always exists.
        (safety_copy / DATABASE_FILE).hardlink_to(live_path)
    # Only a corrupt database leaves a journal, which must not be replayed on the restored one.
    for journal_path in live_path.parent.glob(f"{live_path.name}-*"):
        if safety_copy:
            journal_path.replace(safety_copy / journal_path.name.replace(live_path.name, DATABASE_FILE))
        else:
            journal_path.unlink()
    source_path.replace(live_path)
    return safety_copy


def _require_not_in_use() -> None:
    if _is_sqlite_in_use() if connection.vendor == "sqlite" else _is_postgresql_in_use():
        raise ConflictError("Another process is using the database. Stop the server and the workers, then restore.")


def _is_sqlite_in_use() -> bool:
    """Try an exclusive lock, which any open connection blocks. Closing the connection checkpoints the WAL."""
    connection.close()
    # If opening a corrupt file fails, Django leaks the connection, which holds a lock until collected.
    gc.collect()
    paths = (connection.settings_dict["NAME"], ensure_private_file(settings.HOME / CONNECTIONS_LOCK_FILE))
    return any(map(_is_locked, paths))


def _is_locked(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=1)) as probe:
            probe.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


def _is_postgresql_in_use() -> bool:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND pid <> pg_backend_pid() AND application_name = 'evalsite'"
        )
        return cursor.fetchone() is not None


def _load_postgresql(source_path: Path, keep_old: bool) -> Path | None:
    known, applied = schema_versions.get_known_migrations(), schema_versions.get_applied_migrations()
    # This version cannot read the tables of a newer one.
    safety_copy = build_safety_copy_path("before-restore", ".zip") if keep_old and applied <= known else None
    if safety_copy:
        write_backup(safety_copy)
    with open_scratch_database(source_path) as source, transaction.atomic(), connection.cursor() as cursor:
        # Recreate the tables, because their schema may be another version's.
        for name in _find_own_tables(applied):
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(name)} CASCADE")
        schema_versions.migrate_database(connection, known)
        cursor.execute("SET CONSTRAINTS ALL DEFERRED")  # the migrations made some immediate
        for model in get_historical_models(known):
            copy_rows(model, source, connection)
        cursor.execute("ANALYZE")
    return safety_copy


def _find_own_tables(applied: schema_versions.MigrationKeys) -> set[str]:
    """Return the tables that the `applied` migrations made in PostgreSQL, including unknown, later migrations."""
    if not applied:
        return set()
    introspection, tables = connection.introspection, set(connection.introspection.table_names())
    known = schema_versions.get_known_migrations()
    own_tables = {model._meta.db_table for model in get_historical_models(applied & known)}
    own_tables |= {name for name in tables if name.startswith(tuple(f"{label}_" for label, _ in applied))}
    with connection.cursor() as cursor:
        # A later version may have renamed a table to anything, but its foreign keys still link it to the rest.
        links = {
            frozenset([table, relation[1]])
            for table in tables
            for relation in introspection.get_relations(cursor, table).values()
        }
    while applied - known and (new_links := {link for link in links if link & own_tables}):
        own_tables.update(*new_links)
        links -= new_links
    return tables & own_tables | {schema_versions.MIGRATIONS_TABLE}
