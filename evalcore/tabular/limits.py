"""Input size limits, and checks that every supported database can store a value."""

import math
import re
from typing import Any

from evalcore.errors import InputError, Problem, TooLargeError

MAX_FILE_BYTES = 256 * 2**20
MAX_DOCUMENT_BYTES = 2 * 2**20  # YAML only: its parser reads about 100 kB a second
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_FIELD_CHARS = 1_000_000
MAX_ROWS = 1_000_000
MAX_EMPTY_ROWS = 2**20  # the height of an Excel sheet, whose CSV can include every empty row
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
MAX_DEPTH = 50

_SURROGATE = re.compile("[\ud800-\udfff]")


def enforce_limit(limit: int, amount: int, unit: str, file: str | None) -> None:
    if amount > limit:
        raise TooLargeError(Problem(f"exceeds the limit of {limit:,} {unit}; split it into parts", file))


def check_shape(row_count: int, column_count: int, file: str) -> None:
    enforce_limit(MAX_ROWS, row_count, "rows", file)
    enforce_limit(MAX_COLUMNS, column_count, "columns", file)
    enforce_limit(MAX_CELLS, row_count * column_count, "cells", file)


def find_text_error(text: str) -> str | None:
    if "\0" in text:
        return "contains a NUL character, which a database cannot store"
    if not text.isascii() and _SURROGATE.search(text):
        return "contains a lone surrogate, which a database cannot store"
    return None


def find_storage_error(value: Any, max_length: int | None = None, depth: int = 0) -> tuple[list[str], str] | None:
    """Return the path to the first unstorable part of the JSON `value` and the reason, or None."""
    if isinstance(value, str):
        if max_length and len(value) > max_length:
            return [], f"is longer than the limit of {max_length:,} characters"
        return ([], error) if (error := find_text_error(value)) else None
    if isinstance(value, float) and not math.isfinite(value):
        return [], "is not a finite number"
    if not isinstance(value, dict | list):
        return None
    if depth >= MAX_DEPTH:
        return [], f"is nested more than {MAX_DEPTH} levels deep"
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(key, str) and (error := find_text_error(key)):
            return [], f"has a key that {error}"
        if storage_error := find_storage_error(child, max_length, depth + 1):
            return [str(key), *storage_error[0]], storage_error[1]
    return None


def check_storable(value: Any, file: str | None = None) -> None:
    """Reject what PostgreSQL rejects, so that data in SQLite can always be migrated and exported."""
    if storage_error := find_storage_error(value):
        path, message = storage_error
        raise InputError(Problem(message, file, field=".".join(path[:6]) or None))
