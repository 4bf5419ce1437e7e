"""Translate database and disk failures into user-facing errors."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from django import db

from evalcore.errors import UnavailableError

POSTGRES_DISK_FULL = "53100"


class DiskFullError(UnavailableError):
    code, status = "disk_full", 507


def classify_storage_error(error: BaseException | None) -> UnavailableError | None:
    """Return the error to report if `error` is a storage failure, or None if it is not."""
    cause = error.__cause__ if isinstance(error, db.Error) else error
    sqlite_error_name = getattr(cause, "sqlite_errorname", "")
    if (
        (sqlite_error_name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) and not sqlite_error_name.endswith("READ"))
        or getattr(cause, "sqlstate", None) == POSTGRES_DISK_FULL
        or getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    ):
        return DiskFullError(
            "The disk is full or cannot be written, so this was not saved. Existing data is intact. "
            "Free some space and try again."
        )
    if sqlite_error_name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return UnavailableError("The database file is damaged. Restore a backup with `evalsite restore`.")
    if isinstance(error, db.OperationalError | db.InterfaceError | sqlite3.OperationalError):
        return UnavailableError("The database is unavailable. Run `evalsite doctor` for the cause.")
    return None


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    """Translate storage failures for CLI commands, whose user is the operator and may see the driver's message."""
    try:
        yield
    except (db.Error, sqlite3.Error, OSError) as error:
        storage_error = classify_storage_error(error)
        if storage_error is None:
            raise
        if isinstance(error, db.OperationalError) and not isinstance(storage_error, DiskFullError):
            storage_error = UnavailableError(f"The database cannot be used: {str(error).splitlines()[0]}")
        raise storage_error from None
