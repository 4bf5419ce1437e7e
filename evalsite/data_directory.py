"""The data directory (`EVALSITE_HOME`). Its files are readable only by their owner."""

import os
import secrets
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from platformdirs import user_data_path
lazy from filelock import FileLock

from evalcore.errors import UnavailableError

DATABASE_FILE = "evalsite.sqlite3"
# An empty SQLite file. Without a write-ahead log, each open connection holds a shared lock on it.
CONNECTIONS_LOCK_FILE = "connections.lock"


def get_data_directory() -> Path:
    directory = Path(os.environ.get("EVALSITE_HOME") or user_data_path("evalsite")).expanduser().resolve()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UnavailableError(
            f"Cannot create the data directory {directory}: {error.strerror}. Set EVALSITE_HOME to another path."
        ) from None
    return directory


def ensure_private_file(path: Path) -> Path:
    """Create `path` with mode 0600 if it is missing, before a library creates it world-readable."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


def choose_journal_mode() -> str:
    """Return WAL, unless this SQLite has the WAL-reset bug, a checkpoint race that can corrupt the database."""
    version = sqlite3.sqlite_version_info
    is_fixed = version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
    return "WAL" if is_fixed else "TRUNCATE"


def prepare_sqlite_file(directory: Path) -> Path:
    """Return the database path after setting its journal mode, under a lock: a concurrent switch would fail."""
    path = ensure_private_file(directory / DATABASE_FILE)
    with path.open("rb") as file:
        is_wal = file.read(20)[18:] == b"\x02\x02"  # the header's write and read format versions
    if is_wal != (choose_journal_mode() == "WAL"):
        # The first query reports any SQLite error with a better message.
        with FileLock(directory / "upgrade.lock", mode=0o600), suppress(sqlite3.Error):
            set_journal_mode(path)
    return path


def set_journal_mode(path: Path) -> None:
    with closing(sqlite3.connect(path, timeout=30)) as database:
        database.execute(f"PRAGMA journal_mode={choose_journal_mode()}")


def load_secret_key(directory: Path) -> str:
    path = directory / "secret-key"
    if path.exists() and (key := path.read_text()):
        return key

    with FileLock(directory / "secret-key.lock", mode=0o600):
        if not ensure_private_file(path).read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
