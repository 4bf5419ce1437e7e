import sqlite3
from contextlib import closing

import pytest
from django.db.utils import ConnectionHandler

from evalsite.backup.restore import _is_locked
from evalsite.data_directory import CONNECTIONS_LOCK_FILE, DATABASE_FILE
from evalsite.environment import get_database_settings


@pytest.fixture
def connect_as_version(db, tmp_path, monkeypatch):
    monkeypatch.delenv("EVALSITE_DATABASE_URL", raising=False)
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as database:
        database.execute("PRAGMA journal_mode=WAL")

    def open_connection(version):
        monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
        return closing(ConnectionHandler({"default": get_database_settings(tmp_path)})["default"])

    return open_connection


@pytest.mark.parametrize(
    ("version", "expected"),
    [(version, "truncate") for version in [(3, 40, 1), (3, 44, 5), (3, 46, 1), (3, 50, 6), (3, 51, 2)]]
    + [(version, "wal") for version in [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 54, 0)]],
)
def test_wal_is_used_only_by_versions_without_the_reset_bug(connect_as_version, version, expected):
    with connect_as_version(version) as database, database.cursor() as cursor:
        assert cursor.execute("PRAGMA journal_mode").fetchone() == (expected,)


def test_idle_connection_is_detectable_with_a_rollback_journal(connect_as_version, tmp_path):
    with connect_as_version((3, 46, 1)) as database:
        database.cursor().executescript("BEGIN IMMEDIATE; CREATE TABLE example (id); COMMIT")
        assert _is_locked(tmp_path / CONNECTIONS_LOCK_FILE)
    assert not _is_locked(tmp_path / CONNECTIONS_LOCK_FILE)
