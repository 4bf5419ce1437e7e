"""Parse JSON and JSON Lines into records with their starting line numbers."""

import re
from collections.abc import Iterator
from typing import Any

from evalcore.errors import InputError, Problem
from evalcore.tabular.documents import JSON_DECODER, build_json_problem, convert_json_errors
from evalcore.tabular.limits import MAX_EMPTY_ROWS, enforce_limit
from evalcore.tabular.problems import ProblemCollector

_SPACE = re.compile(r"\s*")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_WRAPPER_KEYS = ("cases", "outputs", "labels", "judgments", "data", "rows", "items", "records", "examples")


def iter_json_records(text: str, problems: ProblemCollector) -> Iterator[tuple[int, Any]]:
    start = _skip_space(text, 0)
    if text[start] == "[":
        return _iter_array_records(text, start, problems.file, is_whole_document=True)
    if _is_multiline_object(text, start):
        with convert_json_errors(problems.file):
            document = JSON_DECODER.decode(text)
        return iter([(text.count("\n", 0, start) + 1, document)])
    return _iter_jsonl_records(text, problems)


def find_wrapper_key(record: Any) -> str | None:
    """Return the key of the row list in a document such as `{"version": 1, "cases": [...]}`, or None."""
    if not isinstance(record, dict) or any(key in record for key in ("id", "case_id", "output_id", "cells")):
        return None
    lists = (key for key in _WRAPPER_KEYS if isinstance(record.get(key), list))
    return next((key for key in lists if all(isinstance(row, dict) for row in record[key])), None)


def unwrap_records(record: Any, text: str | None, file: str) -> Iterator[tuple[int, Any]] | None:
    if (key := find_wrapper_key(record)) is None:
        return None
    matches = list(re.finditer(rf'"{key}"\s*:\s*\[', text or ""))
    if text and len(matches) == 1:
        return _iter_array_records(text, matches[0].end() - 1, file)
    return ((0 if text else line, row) for line, row in enumerate(record[key], 1))


def _skip_space(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position


def _is_multiline_object(text: str, start: int) -> bool:
    """Return whether the second line continues an object. In JSON Lines it would start a new one."""
    first = _LINE.match(text, start)
    following = _skip_space(text, first.end()) if first else start
    return text[start] == "{" and text[following : following + 1] == '"'


def _iter_jsonl_records(text: str, problems: ProblemCollector) -> Iterator[tuple[int, Any]]:
    empty_line_count = 0
    for line, match in enumerate(_LINE.finditer(text), 1):
        if record := match.group().strip():
            try:
                value, end = JSON_DECODER.raw_decode(record)  # twice as fast as `decode`, which reports trailing data
                yield line, value if end == len(record) else JSON_DECODER.decode(record)
            except (ValueError, RecursionError) as error:
                problems.extend([build_json_problem(error, problems.file, line)])
        else:
            empty_line_count += 1
            enforce_limit(MAX_EMPTY_ROWS, empty_line_count, "empty rows", problems.file)


def _iter_array_records(text: str, start: int, file: str, is_whole_document: bool = False) -> Iterator[tuple[int, Any]]:
    line, counted_position = 1, 0
    position = _skip_space(text, start + 1)
    with convert_json_errors(file):
        while not text.startswith("]", position):
            line, counted_position = line + text.count("\n", counted_position, position), position
            record, end = JSON_DECODER.raw_decode(text, position)
            yield line, record
            position = _skip_space(text, end)
            if text.startswith(",", position):
                position = _skip_space(text, position + 1)
            elif not text.startswith("]", position):
                break
    if not text.startswith("]", position) or (is_whole_document and _skip_space(text, position + 1) < len(text)):
        line += text.count("\n", counted_position, position)
        raise InputError(Problem("is not valid JSON: the array of records is truncated or malformed here", file, line))
