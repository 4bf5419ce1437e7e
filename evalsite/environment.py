"""Parse the `EVALSITE_` environment variables. An invalid value raises an `InputError` that names it."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
lazy from psycopg import IsolationLevel

from evalcore.errors import InputError
from evalsite.data_directory import CONNECTIONS_LOCK_FILE, choose_journal_mode, ensure_private_file, prepare_sqlite_file

SQLITE_PRAGMAS = (
    "synchronous=FULL",  # an acknowledged label must survive a power cut
    "fullfsync=ON",  # without it, macOS leaves a synced write in the drive's cache
    "secure_delete=ON",  # erased text must not linger in free pages
    "journal_size_limit=67108864",  # otherwise the WAL stays as large as the largest import
)


def get_positive_int(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"{name} must be a positive integer, not {text!r}.")
    return int(text)


def get_log_level() -> str:
    level = (os.environ.get("EVALSITE_LOG_LEVEL") or "warning").upper()
    if level not in ("DEBUG", "INFO", "WARNING", "ERROR"):
        raise InputError(f"EVALSITE_LOG_LEVEL must be debug, info, warning or error, not {level.lower()!r}.")
    return level


def get_public_url() -> str:
    url = os.environ.get("EVALSITE_PUBLIC_URL", "").strip().rstrip("/").lower()
    parts = urlsplit(url)
    if url and (parts.scheme not in ("http", "https") or url != f"{parts.scheme}://{parts.netloc}"):
        raise InputError("EVALSITE_PUBLIC_URL must look like https://evals.example.com, with no path.")
    return url


def get_database_settings(data_directory: Path) -> dict[str, Any]:
    if url := os.environ.get("EVALSITE_DATABASE_URL"):
        return _parse_postgresql_url(url)
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": prepare_sqlite_file(data_directory),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # Without IMMEDIATE, a transaction that reads and then writes fails instead of waiting.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "; ".join(_build_sqlite_init_statements(data_directory)),
        },
    }


def _build_sqlite_init_statements(data_directory: Path) -> list[str]:
    journal_mode = choose_journal_mode()
    statements = [f"PRAGMA {pragma}" for pragma in (f"journal_mode={journal_mode}", *SQLITE_PRAGMAS)]
    if journal_mode == "WAL":
        return statements
    # With a rollback journal an idle connection does not lock the database, so a restore would not detect it.
    return [
        *statements,
        f"ATTACH '{ensure_private_file(data_directory / CONNECTIONS_LOCK_FILE).as_uri()}?mode=ro' AS connections",
        "PRAGMA connections.locking_mode=EXCLUSIVE",  # retains the shared lock of the next read
        "SELECT count(*) FROM connections.sqlite_master",
    ]


def _parse_postgresql_url(url: str) -> dict[str, Any]:
    try:
        database = dict(dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True))
    except ValueError:
        database = {}
    if database.get("ENGINE") != "django.db.backends.postgresql" or not database["NAME"]:
        raise InputError(
            "EVALSITE_DATABASE_URL must look like postgres://USER:PASSWORD@HOST/NAME, with special characters "
            "in the password percent-encoded. Leave it unset to use the embedded database."
        )
    options: Any = database.get("OPTIONS", {})
    required_options = {
        # `restore_backup` looks for this name to detect a connected server or worker.
        "application_name": "evalsite",
        # After taking a lock, a transaction must see the previous holder's writes. A stricter level hides them.
        "isolation_level": IsolationLevel.READ_COMMITTED,
    }
    return database | {"OPTIONS": {"connect_timeout": 5, **options, **required_options}}
