"""Convert a cell to text, a name, a number or a boolean."""

import json
import math
import re
import unicodedata
from typing import Any

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")

YES_WORDS = frozenset({"yes", "y", "true", "1"})
NO_WORDS = frozenset({"no", "n", "false", "0"})
_NO_ERROR_WORDS = NO_WORDS | {"", "none", "null", "nan", "n/a", "-"}


def to_cell_text(cell: Any) -> str | None:
    """Return a string or None unchanged, and any other JSON value serialized."""
    return cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def to_cell_name(cell: Any) -> str:
    """Return `cell` as a stripped, NFC-normalized name. Leading zeros are preserved."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = (str(cell) if type(cell) in (str, int) else to_cell_text(cell) or "").strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def parse_number(text: str) -> float | None:
    """Parse a finite number with a decimal point or comma, or return None."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if len(text) > 50 or not _NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def parse_boolean(text: str) -> bool | None:
    word = f"{number:g}" if (number := parse_number(text)) is not None else text.casefold()
    return True if word in YES_WORDS else False if word in NO_WORDS else None


def parse_error_cell(text: str | None) -> str:
    """Return the error message in `text`, or "" for a placeholder such as `none` or `false`."""
    return text if text and text.strip().casefold() not in _NO_ERROR_WORDS else ""
