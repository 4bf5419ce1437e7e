"""Parse a cases file. In a spreadsheet, a nested field is JSON in a cell, or columns such as `brief.gate`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from cases.checks.spec import LIST_CONSTRAINTS, CaseSpec, Constraints
from evalcore.errors import InputError, Problem
from evalcore.tabular.cells import to_cell_name, to_cell_text
from evalcore.tabular.documents import JSON_DECODER, convert_json_errors
from evalcore.tabular.headers import normalize_header
from evalcore.tabular.interning import JsonInterner
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.limits import check_storable
from evalcore.tabular.problems import ProblemCollector, format_value_list, quote_value
from evalcore.tabular.readers import read_table
from evalcore.tabular.source import InputSource
from evalcore.tabular.table import CHECK_FIELDS, Table

_NESTED_FIELDS = ("brief", "constraints", "assertions")
_CONSTRAINTS_BY_KEY = {normalize_header(key): key for key in Constraints.__annotations__}
_CHECK_HEADERS = ("constraints", "assertions", *_CONSTRAINTS_BY_KEY)
_SCIENTIFIC = re.compile(r"\d(\.\d+)?[eE][-+]\d\d")  # as a spreadsheet shows a number in a narrow column
_FIELDS = ("case_id", "id", "input", "reference", "category", "split", *_NESTED_FIELDS)


def read_cases(
    source: InputSource, layout: TableLayout | None = None, *, notices: list[str] | None = None
) -> list[CaseSpec]:
    """Append a message to `notices` for each assumption made or column ignored."""
    layout = layout or TableLayout()
    table = read_table(source, layout.sheet, "cases")
    cases = parse_cases(table, layout)
    if notices is not None:
        notices += table.notices
    return cases


def map_case_fields(table: Table, layout: TableLayout) -> dict[str, str]:
    resolved = layout.resolve_fields(table, _FIELDS)
    fields = {field: header for field, header in resolved.items() if field in _FIELDS}
    if "case_id" in fields:
        fields["id"] = fields.pop("case_id")
    return fields


def parse_nested_header(header: str) -> tuple[str, str] | None:
    """Return the field and key that `header` names, as for `brief.gate` or `max_title_chars`, or None."""
    field, _, key = header.partition(".")
    if key and normalize_header(field) in ("brief", "constraints"):
        return normalize_header(field), key.strip()
    constraint = _CONSTRAINTS_BY_KEY.get(normalize_header(header))
    return ("constraints", constraint) if constraint else None


def find_nested_headers(table: Table) -> list[str]:
    repeated = table.repeated_headers.items()
    table.reject_repeated_headers(header for header, name in repeated if parse_nested_header(name))
    return [header for header in table.columns if parse_nested_header(header)]


def parse_cases(table: Table, layout: TableLayout) -> list[CaseSpec]:
    layout.check_columns([table])
    fields = map_case_fields(table, layout)
    if "id" not in fields:
        message = f"needs a column named id; it has {format_value_list(table.columns)}"
        raise InputError(Problem(message, table.name, table.header_line, "id"))
    problems = ProblemCollector(table.name)
    table = replace(table, columns=table.columns | {fields["id"]: table.get_cells(fields["id"])})
    nested_columns = _map_nested_columns(table, fields, layout.get_explicit_roles(table), problems)
    table.notices += layout.describe_unused_columns(table, [*fields.values(), *find_nested_headers(table)])
    cases: list[CaseSpec] = []
    first_lines: dict[str, int] = {}
    parser = _CaseParser(table.name)
    for line, record in table.iter_records():
        try:
            values = dict(_iter_field_values(record, fields, nested_columns, table.name, line))
            case = parser.parse_case(values, line)
        except InputError as error:
            problems.extend(error.problems)
            continue
        if case.id in first_lines:
            message = f"duplicate id {quote_value(case.id)}, already used on line {first_lines[case.id]}"
            problems.add(message, line, fields["id"])
        first_lines.setdefault(case.id, line)
        cases.append(case)
    problems.raise_if_any()
    return cases


class _CaseParser:
    """Validates each distinct `constraints` or `assertions` value once, and reuses the result."""

    def __init__(self, file: str) -> None:
        self.file, self.interner = file, JsonInterner()
        # Each entry is (raw, validated). Holding the raw value prevents reuse of its `id` in another key.
        self.cache: dict[tuple[str, str | int], tuple[Any, Any]] = {}

    def parse_case(self, values: dict[str, Any], line: int) -> CaseSpec:
        raw = {field: values.pop(field) for field in CHECK_FIELDS if field in values}
        keys = {field: (field, cell if isinstance(cell, str) else id(cell)) for field, cell in raw.items()}
        for field, key in keys.items():
            if key not in self.cache:
                values[field] = _parse_json_cell(raw[field], self.file, line, field)
        case = CaseSpec.parse(values, self.file, line)
        for field, key in keys.items():
            if field in values:
                self.cache[key] = raw[field], self.interner(getattr(case, field))
            setattr(case, field, self.cache[key][1])
        return case


def _map_nested_columns(
    table: Table, fields: Mapping[str, str], mapped_headers: Mapping[str, str], problems: ProblemCollector
) -> dict[str, dict[str, str]]:
    """Return the header of each `brief` and `constraints` key that has its own column."""
    nested_columns: dict[str, dict[str, str]] = {"brief": {}, "constraints": {}}
    for header in table.columns:
        if header in fields.values() or header in mapped_headers:
            continue
        if nested := parse_nested_header(header):
            nested_columns[nested[0]][nested[1]] = header
        elif suggestions := get_close_matches(normalize_header(header), _CHECK_HEADERS, cutoff=0.75):
            # Ignoring a misspelled check column would let every output pass.
            line = next((n for n, cell in zip(table.lines, table.columns[header], strict=True) if cell), None)
            suggestion = _CONSTRAINTS_BY_KEY.get(suggestions[0], suggestions[0])
            problems.add(f"unknown key; did you mean {suggestion}?", table.header_line or line, header)
    return nested_columns


def _iter_field_values(
    record: dict[str, Any], fields: Mapping[str, str], nested: dict[str, dict[str, str]], file: str, line: int
) -> Iterator[tuple[str, Any]]:
    for field, header in fields.items():
        cell = record[header]
        if cell is None or cell == "":
            continue
        if field in CHECK_FIELDS:
            yield field, cell
        elif field == "brief":
            is_prose = isinstance(cell, str) and not cell.lstrip().startswith("{")
            yield ("input", cell) if is_prose else (field, _parse_json_cell(cell, file, line, header))
        elif field in ("input", "reference"):
            yield field, to_cell_text(cell)
        elif name := to_cell_name(cell):
            yield field, name.casefold() if field == "split" else name
    for field, headers in nested.items():
        cells = {key: record[header] for key, header in headers.items() if record[header] not in (None, "")}
        if cells:
            parse_cell = _parse_brief_cell if field == "brief" else _parse_constraint_cell
            yield field, {key: parse_cell(cell, file, line, key) for key, cell in cells.items()}


def _parse_brief_cell(cell: Any, file: str, line: int, key: str) -> Any:
    """Parse `cell` as JSON if it is valid: `["tea"]` is a list, and `[VIP] guest` is text."""
    if isinstance(cell, str) and cell[0] in "[{":
        with suppress(InputError):
            return _parse_json_cell(cell, file, line, key)
    return cell


def _parse_constraint_cell(cell: Any, file: str, line: int, key: str) -> Any:
    """A list is JSON or one entry per line. `allowed_numbers` also accepts commas and semicolons."""
    if not key.endswith("phrases") and isinstance(cell, str) and _SCIENTIFIC.fullmatch(cell):
        cell = f"{Decimal(cell):f}"
    if key not in LIST_CONSTRAINTS or isinstance(cell, list):
        return cell
    text = to_cell_name(cell)
    if text.startswith(("[", "{")):
        return _parse_json_cell(text, file, line, key)
    if key == "allowed_numbers":
        text = re.sub(r",\s+|;", "\n", text)
    if "\n" not in text and re.search("[,;|]", text):
        message = f'{quote_value(text)} may be one entry or several; write a list such as ["one", "two"]'
        raise InputError(Problem(message, file, line, key))
    return [entry.strip() for entry in text.splitlines() if entry.strip()]


def _parse_json_cell(cell: Any, file: str, line: int, header: str) -> Any:
    """Decode `cell` if it is a string, which is how a spreadsheet stores a list or an object."""
    if not isinstance(cell, str):
        return cell
    try:
        with convert_json_errors(file, line):
            value = JSON_DECODER.decode(cell)
        check_storable(value)
    except InputError as error:
        raise InputError(Problem(error.problems[0].message, file, line, header)) from None
    return value
