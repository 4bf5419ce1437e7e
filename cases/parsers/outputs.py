"""Parse an outputs file, or the output columns of a score sheet."""

from collections.abc import Mapping
from typing import NamedTuple

from evalcore.errors import InputError, Problem
from evalcore.tabular.cells import parse_error_cell
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.problems import ProblemCollector, format_value_list, quote_value
from evalcore.tabular.readers import read_table
from evalcore.tabular.row_ids import TEXT_FIELDS, derive_row_ids, get_id_header, is_long_format
from evalcore.tabular.source import InputSource
from evalcore.tabular.table import Table


class OutputRow(NamedTuple):
    """An absent text field is None. An empty string is a valid, empty output."""

    line: int
    output_id: str
    case_id: str
    output: str | None = None
    title: str | None = None
    body: str | None = None
    output_a: str | None = None
    output_b: str | None = None
    system: str = ""
    system_a: str = ""
    system_b: str = ""
    input: str | None = None
    reference: str | None = None
    category: str = ""
    error: str = ""


def read_outputs(
    source: InputSource,
    layout: TableLayout | None = None,
    *,
    require_text: bool = True,
    notices: list[str] | None = None,
) -> list[OutputRow]:
    """Append a message to `notices` for each assumption made or column ignored."""
    layout = layout or TableLayout()
    table = read_table(source, layout.sheet)
    rows = parse_outputs(table, layout.resolve_fields(table), require_text)
    if notices is not None:
        notices += table.notices
    return rows


def parse_outputs(table: Table, fields: Mapping[str, str], require_text: bool = True) -> list[OutputRow]:
    if require_text and not any(field in fields for field in (*TEXT_FIELDS, "error")):
        message = "needs a column named output, or title and body, or output_a and output_b; it has "
        message += format_value_list(table.columns)
        raise InputError(Problem(message, table.name, table.header_line, "output"))
    problems = ProblemCollector(table.name)
    output_ids, case_ids = derive_row_ids(table, fields, problems)
    columns = [
        *(table.get_texts(fields.get(field)) for field in TEXT_FIELDS),
        *(table.get_keys(fields.get(field), problems) for field in ("system", "system_a", "system_b")),
        [text or None for text in table.get_texts(fields.get("input", fields.get("brief")))],
        [text or None for text in table.get_texts(fields.get("reference"))],
        table.get_keys(fields.get("category"), problems),
        map(parse_error_cell, table.get_texts(None if "judge" in fields else fields.get("error"))),
    ]
    rows: dict[str, OutputRow] = {}
    for cells in zip(table.lines, output_ids, case_ids, *columns, strict=True):
        row = _normalize_row(OutputRow._make(cells))
        if not row.output_id:
            problems.add("is required", row.line, fields.get("case_id", fields.get("id", "case_id")))
        elif require_text and (problem := _find_text_problem(row)):
            problems.add(problem[1], row.line, fields.get(problem[0], problem[0]))
        elif (first := rows.setdefault(row.output_id, row)) is not row and not (
            is_long_format(fields) and first[1:] == row[1:]
        ):
            problems.add(_describe_duplicate(row, first, fields), row.line, get_id_header(fields))
    problems.raise_if_any()
    return list(rows.values())


def _normalize_row(row: OutputRow) -> OutputRow:
    """Set the fields of unused output forms to None. In a CSV that mixes forms, they are empty strings."""
    if row.output_a or row.output_b:
        return row._replace(output=row.output or None, title=None, body=None)
    if row.body or (row.title and not row.output):
        return row._replace(body=row.body or "", output=row.output or None, output_a=None, output_b=None)
    if row.output is not None and (row.title, row.body, row.output_a, row.output_b) != (None,) * 4:
        return row._replace(title=None, body=None, output_a=None, output_b=None)
    return row


def _find_text_problem(row: OutputRow) -> tuple[str, str] | None:
    if (row.output_a is None) != (row.output_b is None):
        return "output_a" if row.output_a is None else "output_b", "is required in a pair"
    if row.output_a is not None:
        return ("output", "cannot be combined with output_a and output_b") if row.output else None
    if row.output is None and row.title is None and row.body is None and not row.error:
        return "output", 'is required; an empty output is written ""'
    return None


def _describe_duplicate(row: OutputRow, first: OutputRow, fields: Mapping[str, str]) -> str:
    hint = "" if "output_id" in fields else "; give each output of a case its own output_id"
    return f"duplicate id {quote_value(row.output_id)}, already used on line {first.line}{hint}"
