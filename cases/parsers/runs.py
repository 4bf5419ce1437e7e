"""Parse a run from an outputs file and an optional cases file. Exports and other tools' files embed their cases."""

from collections.abc import Mapping

from cases.checks.grading import NO_OUTPUT
from cases.checks.spec import CaseSpec
from cases.parsers.cases import find_nested_headers, parse_cases, read_cases
from cases.parsers.outputs import OutputRow, parse_outputs
from evalcore.tabular.layout import TableLayout
from evalcore.tabular.problems import ProblemCollector, quote_value
from evalcore.tabular.readers import FileContents, read_contents
from evalcore.tabular.row_ids import derive_row_ids
from evalcore.tabular.source import InputSource
from evalcore.tabular.table import Table

_CASE_FIELDS = ("input", "reference", "category", "brief", "split", "constraints", "assertions")


def read_run(
    outputs: InputSource,
    cases: InputSource | None = None,
    layout: TableLayout | None = None,
    notices: list[str] | None = None,
) -> tuple[list[CaseSpec] | None, list[OutputRow]]:
    """Return the cases and the outputs. The cases are None if they can be derived from the output rows."""
    layout, notices = layout or TableLayout(), [] if notices is None else notices
    specs = read_cases(cases, notices=notices) if cases else None
    contents = read_contents(outputs, layout.sheet)
    table = contents.get_table("outputs")
    layout.check_columns([table])
    fields = layout.resolve_fields(table)
    rows = exclude_missing_outputs(parse_outputs(table, fields))
    specs = specs or parse_embedded_cases(contents, fields, notices)
    unused = layout.describe_unused_columns(table, [*fields.values(), *find_nested_headers(table)])
    notices += dict.fromkeys(table.notices + unused)
    return specs, rows


def exclude_missing_outputs(rows: list[OutputRow]) -> list[OutputRow]:
    """Remove the rows that an export writes to preserve cases that have no output."""
    return [row for row in rows if row.error != NO_OUTPUT.detail]


def parse_embedded_cases(
    contents: FileContents, fields: Mapping[str, str], notices: list[str]
) -> list[CaseSpec] | None:
    if contents.parts is not None and contents.has_part("cases"):
        table = contents.get_table("cases")
        notices += table.notices
        return parse_cases(table, TableLayout())
    table = contents.get_table("outputs")
    # Ignore a `split` column with other values, such as train and test.
    splits = {name.casefold() for name in table.get_names(fields.get("split"))}
    headers = {field: fields[field] for field in _CASE_FIELDS if field in fields}
    if not splits <= {"", "dev", "holdout"}:
        del headers["split"]
    headers |= {header: header for header in find_nested_headers(table)}
    if headers.keys() <= {"input", "reference", "category"}:
        return None
    return parse_cases(_deduplicate_cases(table, fields, headers), TableLayout())


def _deduplicate_cases(table: Table, fields: Mapping[str, str], headers: Mapping[str, str]) -> Table:
    problems = ProblemCollector(table.name)
    case_ids = derive_row_ids(table, fields, problems)[1]
    columns = {field: table.columns[header] for field, header in headers.items()}
    first_indexes: dict[str, int] = {}
    for index, case_id in enumerate(case_ids):
        if (first := first_indexes.setdefault(case_id, index)) == index:
            continue
        for field, cells in columns.items():
            if cells[index] not in (None, "", cells[first]):
                message = f"differs from line {table.lines[first]}, which has the same case "
                problems.add(message + quote_value(case_id), table.lines[index], headers[field])
    problems.raise_if_any()
    distinct = {field: [cells[index] for index in first_indexes.values()] for field, cells in columns.items()}
    lines = [table.lines[index] for index in first_indexes.values()]
    return Table(table.name, lines, {"id": list(first_indexes)} | distinct)
