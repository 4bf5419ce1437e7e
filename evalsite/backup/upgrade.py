"""Migrate the database exactly once, even if several processes start concurrently."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection
from filelock import FileLock

from evalsite.backup import schema_versions
from evalsite.backup.archive import write_backup
from evalsite.backup.safety_copies import build_safety_copy_path
from evalsite.backup.schema_versions import MIGRATIONS_TABLE
from projects.models import Project

ADVISORY_LOCK_ID = 0x6576616C  # arbitrary, but the same in every evalsite process


def upgrade_database() -> None:
    with acquire_upgrade_lock():
        applied, known = schema_versions.get_applied_migrations(), schema_versions.get_known_migrations()
        schema_versions.reject_foreign_schema(applied)
        schema_versions.reject_newer_schema(applied, "The database")
        if applied == known:  # another process upgraded while this one waited for the lock
            return
        if applied and has_data():
            path = build_safety_copy_path("before-upgrade", ".zip")
            write_backup(path)
            print(f"Upgrading the database. A backup of it as it was is in {path}", file=sys.stderr)
        schema_versions.migrate_database(connection, known)


def has_data() -> bool:
    """Whether there is a project or, under another version's schema, a row in any table."""
    if schema_versions.get_applied_migrations() == schema_versions.get_known_migrations():
        return Project.objects.exists()
    with connection.cursor() as cursor:
        for table in set(connection.introspection.table_names()) - {MIGRATIONS_TABLE}:
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
            if cursor.fetchall():
                return True
    return False


@contextmanager
def acquire_upgrade_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.HOME / "upgrade.lock", mode=0o600):
            yield
        return
    # Processes on several machines share the PostgreSQL database but no file system.
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK_ID])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK_ID])
