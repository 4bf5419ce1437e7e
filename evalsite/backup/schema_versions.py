"""Schema versions: the migrations that a database has applied, and those that this release has."""

from functools import cache
from pathlib import Path

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
lazy from django.db.migrations.executor import MigrationExecutor
lazy from django.db.migrations.recorder import MigrationRecorder

from evalcore.errors import UnavailableError

type MigrationKeys = frozenset[tuple[str, str]]

MIGRATIONS_TABLE = "django_migrations"


@cache
def get_known_migrations() -> MigrationKeys:
    """Read from file names, since importing the migrations would slow every command."""
    return frozenset(
        (app.label, file.stem)
        for app in apps.get_app_configs()
        for file in Path(app.path, "migrations").glob("[0-9]*.py")
    )


def get_applied_migrations(database: BaseDatabaseWrapper = connection) -> MigrationKeys:
    if MIGRATIONS_TABLE not in database.introspection.table_names():
        return frozenset()
    with database.cursor() as cursor:
        cursor.execute(f"SELECT app, name FROM {MIGRATIONS_TABLE}")
        return frozenset(cursor.fetchall())


def describe_database() -> str:
    name = connection.settings_dict["NAME"]
    return str(name) if connection.vendor == "sqlite" else f"the PostgreSQL database {name}"


def is_evalsite_schema(applied: MigrationKeys) -> bool:
    return {"projects", "rubrics"} <= {app for app, _ in applied}


def is_sqlite_intact(database: BaseDatabaseWrapper) -> bool:
    """Return whether `database` passes SQLite's page and foreign key checks."""
    with database.cursor() as cursor:
        page_check = cursor.execute("PRAGMA quick_check").fetchall()
        return page_check == [("ok",)] and not cursor.execute("PRAGMA foreign_key_check").fetchall()


def reject_foreign_schema(applied: MigrationKeys) -> None:
    if applied - get_known_migrations() and not is_evalsite_schema(applied):
        raise UnavailableError(
            "The database contains another application's tables. Set EVALSITE_DATABASE_URL to a dedicated database."
        )


def reject_newer_schema(applied: MigrationKeys, subject: str) -> None:
    if unknown := applied - get_known_migrations():
        raise UnavailableError(
            f"{subject} comes from a newer version of evalsite: this one does not know the migration "
            f"{'.'.join(min(unknown))}. Upgrade evalsite. Nothing was changed."
        )


def migrate_database(database: BaseDatabaseWrapper, target: MigrationKeys) -> None:
    if target == get_known_migrations() and not get_applied_migrations(database):
        _create_tables(database)
    else:
        replay_migrations(database, target)


def replay_migrations(database: BaseDatabaseWrapper, target: MigrationKeys) -> None:
    """Apply the migrations in `to` that `database` lacks, or unapply those that it has beyond `to`."""
    executor = MigrationExecutor(database)
    applied = get_applied_migrations(database)
    steps = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    ordered = {(migration.app_label, migration.name): migration for migration, _ in steps}
    if target < applied:
        plan = [(ordered[key], True) for key in reversed(ordered) if key in applied and key not in target]
    else:
        plan = [(ordered[key], False) for key in ordered if key in target and key not in applied]
    # A data migration that names no alias queries the default one, which must not be the live database.
    default = connections[DEFAULT_DB_ALIAS]
    connections[DEFAULT_DB_ALIAS] = connections[database.alias]
    try:
        executor.migrate(sorted(target), plan=plan)
    finally:
        connections[DEFAULT_DB_ALIAS] = default


def _create_tables(database: BaseDatabaseWrapper) -> None:
    """Create tables from the models, which is seconds faster than migrating. A test compares the two schemas."""
    recorder = MigrationRecorder(database)
    recorder.ensure_schema()
    with database.schema_editor() as editor:
        for model in apps.get_models():
            editor.create_model(model)
        recorder.migration_qs.bulk_create(
            recorder.Migration(app=app, name=name) for app, name in sorted(get_known_migrations())
        )
