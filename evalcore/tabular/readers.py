"""Read a file of any supported format as a table. Commands, the API and uploads all use this module."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

from evalcore.errors import InputError, Problem
from evalcore.formats.external import TablesByPart
from evalcore.formats.external.detection import detect_format
from evalcore.tabular.decoding import decode_data_file
from evalcore.tabular.delimited import read_delimited
from evalcore.tabular.documents import read_document
from evalcore.tabular.json_records import find_wrapper_key, iter_json_records, unwrap_records
from evalcore.tabular.limits import MAX_FILE_BYTES, enforce_limit
from evalcore.tabular.problems import INSPECT_LOG_MESSAGE, ProblemCollector
from evalcore.tabular.source import OLD_EXCEL_SIGNATURE, ZIP_SIGNATURE, InputSource
from evalcore.tabular.table import Table
lazy from evalcore.tabular.workbooks import read_workbook
lazy from evalcore.tabular.yaml import find_item_lines


@dataclass(frozen=True, slots=True)
class FileContents:
    """A parsed file. A plain table can serve as any part; another tool's file has one table for each part."""

    raw_table: Table
    tool: str = ""
    parts: TablesByPart | None = None

    def has_part(self, part: str) -> bool:
        return self.parts is None or part in self.parts

    def get_table(self, part: str) -> Table:
        if not self.has_part(part):
            raise InputError(Problem(f"was read as {self.tool}, and contains no {part}", self.raw_table.name))
        table = self.raw_table if self.parts is None else self.parts[part]
        if not table.lines:
            raise InputError(Problem("has no rows", table.name))
        return table


def read_contents(source: InputSource, sheet: str | None = None) -> FileContents:
    table = _read_raw_table(source, sheet)
    if {"eval", "plan", "status"} <= table.columns.keys():
        raise InputError(Problem(INSPECT_LOG_MESSAGE, source.name))
    detected = detect_format(table, lambda name: _read_raw_table(source.open_relative(name), None))
    if not table.lines or detected is None:
        return FileContents(table)
    table.reject_repeated_headers(table.columns)
    tool, extract_parts = detected
    return FileContents(table, tool, extract_parts(table))


def read_table(source: InputSource, sheet: str | None = None, part: str = "outputs") -> Table:
    """Return the table for `part` of `source`. Inline rows get line numbers from 1."""
    return read_contents(source, sheet).get_table(part)


def _read_raw_table(source: InputSource, sheet: str | None) -> Table:
    data, file = source.data, source.name
    if not isinstance(data, bytes):
        return _build_record_table(
            enumerate(data if isinstance(data, list) else [data], 1), None, ProblemCollector(file)
        )
    enforce_limit(MAX_FILE_BYTES, len(data), "bytes", file)
    if data.startswith(OLD_EXCEL_SIGNATURE):
        raise InputError(Problem("is an old or password-protected workbook; save it as .xlsx or CSV", file))
    if data.startswith(ZIP_SIGNATURE):
        return read_workbook(data, file, sheet)
    notices: list[str] = []
    table = _parse_text(decode_data_file(data, file, notices), source)
    table.notices += notices
    return table


def _parse_text(text: str, source: InputSource) -> Table:
    file, problems = source.name, ProblemCollector(source.name)
    suffix = PurePath(file).suffix.lower()
    prefix = text[:1000].lstrip()
    if suffix in (".yaml", ".yml"):
        return _build_yaml_table(read_document(source), text, file)
    if suffix in (".json", ".jsonl", ".ndjson") or prefix.startswith(("{", "[{", "[\n", "[\r", "[ ")):
        return _build_record_table(iter_json_records(text, problems), text, problems)
    return read_delimited(text, file)


def _build_record_table(records: Iterator[tuple[int, Any]], text: str | None, problems: ProblemCollector) -> Table:
    first = list(islice(records, 2))
    wrapped = unwrap_records(first[0][1], text, problems.file) if len(first) == 1 else None
    return Table.from_records(problems.file, wrapped or chain(first, records), problems)


def _build_yaml_table(document: Any, text: str, file: str) -> Table:
    key = find_wrapper_key(document)
    rows = document[key] if key else document
    if not isinstance(rows, list):
        return Table.from_records(file, [(1, rows)])
    return Table.from_records(file, zip(find_item_lines(text, key, len(rows)), rows, strict=True))
