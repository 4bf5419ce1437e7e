"""evalsite's run archive: JSON Lines in which the field `evalsite_record` names the part of each record."""

from collections import defaultdict

from evalcore.formats.external import ARCHIVE_PART_FIELD, TablesByPart
from evalcore.tabular.problems import ProblemCollector, quote_value
from evalcore.tabular.table import Table

PART_NAMES = ("run", "outputs", "labels", "judgments")


def extract_parts(table: Table) -> TablesByPart:
    row_indexes: dict[str, list[int]] = defaultdict(list)
    problems = ProblemCollector(table.name)
    for index, part in enumerate(table.get_names(ARCHIVE_PART_FIELD)):
        row_indexes[part].append(index)
        if part not in PART_NAMES:
            message = f"must be one of {', '.join(PART_NAMES)}, not {quote_value(part)}"
            problems.add(message, table.lines[index], ARCHIVE_PART_FIELD)
    problems.raise_if_any()
    return {part: _select_rows(table, indexes) for part, indexes in row_indexes.items()}


def _select_rows(table: Table, indexes: list[int]) -> Table:
    """Return the rows at `indexes`, without the columns that only other parts use."""
    columns = {}
    for header, cells in table.columns.items():
        selected = [cells[index] for index in indexes]
        if header != ARCHIVE_PART_FIELD and selected.count(None) < len(selected):
            columns[header] = selected
    return Table(table.name, [table.lines[index] for index in indexes], columns)
