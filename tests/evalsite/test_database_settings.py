import pytest
from django.db import connection, transaction


@pytest.mark.skipif(connection.vendor != "sqlite", reason="about SQLite")
def test_sqlite_uses_wal_and_full_sync(db):
    with connection.cursor() as cursor:
        values = [
            cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous", "fullfsync")
        ]
    assert values == ["wal", 2, 1]


@pytest.mark.skipif(connection.vendor != "postgresql", reason="about PostgreSQL")
def test_postgresql_uses_read_committed_when_server_default_is_stricter(transactional_db):
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_isolation = serializable")
        with transaction.atomic():
            cursor.execute("SHOW transaction_isolation")
            (level,) = cursor.fetchone()
        cursor.execute("RESET default_transaction_isolation")
    assert level == "read committed"
