"""Copy rows between databases, SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast
from django.db.utils import ConnectionHandler

from evalsite.backup.schema_versions import MigrationKeys
from evalsite.data_directory import ensure_private_file
from evalweb.bulk import iter_chunks, write_rows

PORTABLE_FIELD_TYPES = (
    models.BooleanField,
    models.CharField,
    models.FloatField,
    models.ForeignKey,
    models.IntegerField,
    models.JSONField,
    models.TextField,
)


@contextmanager
def open_scratch_database(path: Path, alias: str = "copy") -> Iterator[BaseDatabaseWrapper]:
    """Open the SQLite file `path` as `alias`. The alias `default` temporarily replaces the live database.

    Syncing is off, because the file is discarded after any failure.
    """
    options = {"init_command": "PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF; PRAGMA secure_delete=ON"}
    database_settings = {"ENGINE": "django.db.backends.sqlite3", "NAME": ensure_private_file(path), "OPTIONS": options}
    database = DatabaseWrapper(ConnectionHandler({"default": database_settings}).settings["default"], alias)
    live_database = connections[alias] if alias == DEFAULT_DB_ALIAS else None
    connections[alias] = database
    try:
        yield database
    finally:
        database.close()
        del connections[alias]
        if live_database:
            connections[alias] = live_database


def get_historical_models(applied: MigrationKeys) -> list[type[models.Model]]:
    """Return the models as of the `applied` migrations."""
    return MigrationLoader(None).project_state(sorted(applied)).apps.get_models(include_auto_created=True)


def copy_rows(model: type[models.Model], source: BaseDatabaseWrapper, target: BaseDatabaseWrapper) -> None:
    """Copy all rows of `model`. Call it in a transaction on `target`, which defers foreign key checks."""
    fields = model._meta.local_concrete_fields
    converted_indexes = [index for index, field in enumerate(fields) if not isinstance(field, PORTABLE_FIELD_TYPES)]
    rows = model._base_manager.using(source.alias).order_by("pk").values_list(*map(_build_select_expression, fields))
    for chunk in iter_chunks(map(list, rows.iterator(2000))):
        for index in converted_indexes:
            for row in chunk:
                row[index] = fields[index].get_db_prep_save(row[index], target)
        write_rows(target, model, fields, chunk)
    if isinstance(model._meta.pk, models.AutoField) and (last_id := _get_last_id(source, model._meta.db_table)):
        _set_last_id(target, model._meta.db_table, last_id)


def _get_last_id(database: BaseDatabaseWrapper, table: str) -> int | None:
    """Return the last id issued for `table`. It must not be reused even if deleted: URLs and JSON may refer to it."""
    with database.cursor() as cursor:
        if database.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            cursor.execute("SELECT pg_get_serial_sequence(%s, 'id')", [table])
            cursor.execute(f"SELECT max(last_value) FROM {cursor.fetchone()[0]} WHERE is_called")
        return cursor.fetchone()[0]


def _set_last_id(database: BaseDatabaseWrapper, table: str, last_id: int) -> None:
    with database.cursor() as cursor:
        if database.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last_id])
        else:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, last_id])


def _build_select_expression(field: models.Field) -> Any:
    # Copy JSON as text, which preserves key order and distinguishes JSON null from SQL NULL.
    return Cast(field.attname, models.TextField()) if isinstance(field, models.JSONField) else field.attname
