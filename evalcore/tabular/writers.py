"""Stream rows as JSON Lines, or as CSV that Excel opens correctly."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from evalcore.tabular.delimited import FORMULA_PREFIX

type RowChunks = Iterable[Sequence[Sequence[Any]]]

_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_FORMULA_START_CHARACTERS = frozenset("=+-@\t\r'")
_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
# JSON allows these unescaped, but many JSON Lines readers treat them as line breaks.
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


def write_csv(headers: Sequence[str], chunks: RowChunks) -> Iterator[bytes]:
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff".encode() + _encode_csv_rows([headers])
    yield from map(_encode_csv_rows, chunks)


def write_jsonl(headers: Sequence[str], chunks: RowChunks) -> Iterator[bytes]:
    for rows in chunks:
        records = ({h: cell for h, cell in zip(headers, row, strict=True) if cell is not None} for row in rows)
        text = "".join(_to_json(record) + "\n" for record in records)
        yield _LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def _encode_csv_rows(rows: Sequence[Sequence[Any]]) -> bytes:
    formatted_by_id: dict[int, str] = {}

    def format_cached(value: Any) -> str:
        """Format each object once, since rows often share one, such as their list of checks."""
        if id(value) not in formatted_by_id:
            formatted_by_id[id(value)] = _format_cell(value)
        return formatted_by_id[id(value)]

    lines = io.StringIO()
    csv.writer(lines).writerows(
        [
            cell
            if cell is None or (type(cell) is str and cell[:1] not in _FORMULA_START_CHARACTERS)
            else format_cached(cell)
            for cell in row
        ]
        for row in rows
    )
    return lines.getvalue().encode()


def _format_cell(value: Any) -> str:
    if not isinstance(value, str):
        return ("true" if value else "false") if isinstance(value, bool) else _to_json(value)
    return "'" + value if FORMULA_PREFIX.match(value) and not _NEGATIVE_NUMBER.fullmatch(value) else value
