"""The in-memory table that every parser produces."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from typing import Any, Self

from evalcore.errors import InputError, Problem
from evalcore.schema import MAX_NAME_CHARS, compute_digest
from evalcore.tabular.cells import to_cell_name, to_cell_text
from evalcore.tabular.interning import JsonInterner, TextInterner
from evalcore.tabular.limits import MAX_FIELD_CHARS, check_shape, find_storage_error, find_text_error
from evalcore.tabular.problems import ProblemCollector, quote_value

CHECK_FIELDS = ("constraints", "assertions")
ROWS_PER_CHUNK = 200
MAX_ID_PART_LENGTH = 48
_TEXT_TYPES = {str, type(None)}


@dataclass(slots=True)
class Table:
    """Rows stored by column, since most work is done once for each distinct value of a column.

    A missing cell is None, and an unknown line number is 0. `notices` lists what the parser assumed or skipped.
    """

    name: str
    lines: list[int]
    columns: dict[str, list[Any]]
    header_line: int | None = None
    notices: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)  # the workbook's sheet names, this table's first
    # The question of each criterion, if another tool's file includes it.
    questions: dict[str, str] = field(default_factory=dict)
    # The file's header for each column that was renamed because several columns share that header.
    repeated_headers: dict[str, str] = field(default_factory=dict)
    # The score columns, if another tool's file declares them.
    score_headers: frozenset[str] = frozenset()
    _joined_columns: dict[str, list[Any]] = field(default_factory=dict, repr=False)
    _name_cache: dict[str, tuple[list[Any], list[str], set[str]]] = field(default_factory=dict, repr=False)

    @classmethod
    def from_records(
        cls, name: str, records: Iterable[tuple[int, Any]], problems: ProblemCollector | None = None
    ) -> Self:
        problems = problems or ProblemCollector(name)
        table, intern_json, intern_texts = cls(name, [], {}), JsonInterner(), TextInterner()
        records = iter(records)
        while chunk := list(islice(records, ROWS_PER_CHUNK)):
            for line, record in chunk:
                if not isinstance(record, dict):
                    problems.add(f"must be an object with named fields, not {quote_value(record)}", line)
            rows = [record for _, record in chunk if isinstance(record, dict)]
            headers = dict.fromkeys(chain(table.columns, *rows))
            check_shape(len(table.lines) + len(rows), len(headers), name)
            for header in headers:
                cells = list(map(dict.get, rows, repeat(header)))
                if header not in table.columns:
                    table.columns[header] = [None] * len(table.lines)
                if set(map(type, cells)) <= _TEXT_TYPES:
                    table.columns[header] += intern_texts(cells)
                else:
                    table.columns[header] += map(intern_json, cells) if header in CHECK_FIELDS else cells
            table.lines += (line for line, record in chunk if isinstance(record, dict))
        table.check_storable(problems)
        return table

    def check_storable(self, problems: ProblemCollector | None = None) -> None:
        problems = problems or ProblemCollector(self.name)
        self.columns = {str(header): cells for header, cells in self.columns.items()}
        for header, cells in self.columns.items():
            if error := find_text_error(header):
                problems.add(f"the column name {quote_value(header)} {error}", self.header_line)
                continue
            # Most equal cells are interned, so each object is checked once.
            distinct = dict(zip(map(id, cells), cells, strict=True))
            errors = {
                key: storage_error
                for key, cell in distinct.items()
                if (storage_error := find_storage_error(cell, MAX_FIELD_CHARS))
            }
            for line, cell in zip(self.lines, cells, strict=True) if errors else ():
                if storage_error := errors.get(id(cell)):
                    problems.add(storage_error[1], line, ".".join([header, *storage_error[0][:5]]))
        problems.raise_if_any()

    def reject_repeated_headers(self, headers: Iterable[str]) -> None:
        """Raise if one of `headers`, which the caller is about to read, is ambiguous."""
        for header in headers:
            if name := self.repeated_headers.get(header):
                message = f"two columns are named {quote_value(name)}; rename one"
                raise InputError(self.build_header_problem(message))

    def join_columns(self, headers: Sequence[str]) -> str:
        """Return the header of a virtual column that joins the values of `headers` with colons."""
        header = " + ".join(headers)
        if len(headers) > 1 and header not in self._joined_columns:
            self._joined_columns[header] = [
                ":".join(map(_encode_id_part, parts)) if any(parts) else ""
                for parts in zip(*map(self.get_names, headers), strict=True)
            ]
        return header

    def get_cells(self, header: str) -> list[Any]:
        """Return the cells of a column of the file, or of one from `join_columns`."""
        return self._joined_columns.get(header) or self.columns[header]

    def iter_records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, *cells in zip(self.lines, *self.columns.values(), strict=True):
            yield line, dict(zip(self.columns, cells, strict=True))

    def get_texts(self, header: str | None) -> list[str | None]:
        """Return a column's cells verbatim, or all None if `header` is None."""
        return [None] * len(self.lines) if header is None else list(map(to_cell_text, self.columns[header]))

    def get_names(self, header: str | None) -> list[str]:
        """Return a column's cells as normalized names, with "" for a blank. Callers must not mutate the list."""
        return [""] * len(self.lines) if header is None else self._get_cached_names(header)[0]

    def get_distinct_names(self, header: str) -> set[str]:
        """Return the distinct values of `get_names(header)`. Callers must not mutate the set."""
        return self._get_cached_names(header)[1]

    def count_distinct(self, header: str) -> int:
        return len(self.get_distinct_names(header))

    def build_header_problem(self, message: str, header: str | None = None) -> Problem:
        return Problem(message, self.name, self.header_line, header)

    def _get_cached_names(self, header: str) -> tuple[list[str], set[str]]:
        cells = self.get_cells(header)
        if header not in self._name_cache or self._name_cache[header][0] is not cells:
            self._name_cache[header] = cells, *_to_names(cells)
        return self._name_cache[header][1:]

    def get_keys(self, header: str | None, problems: ProblemCollector) -> list[str]:
        """Return `get_names(header)`, and add to `problems` each name longer than `MAX_NAME_CHARS`."""
        names = self.get_names(header)
        if header is not None and max(map(len, self.get_distinct_names(header)), default=0) > MAX_NAME_CHARS:
            for line, name in zip(self.lines, names, strict=True):
                if len(name) > MAX_NAME_CHARS:
                    problems.add(f"is longer than the limit of {MAX_NAME_CHARS} characters", line, header)
        return names


def _encode_id_part(part: str) -> str:
    """Hash a long part, and escape colons so that ("a:b", "c") differs from ("a", "b:c")."""
    if len(part) > MAX_ID_PART_LENGTH:
        return compute_digest(part)[:12]
    return part.replace("\\", "\\\\").replace(":", "\\:")


def _to_names(cells: list[Any]) -> tuple[list[str], set[str]]:
    """Normalize each distinct string once. Other values are not deduplicated: 1 equals True, and lists are
    unhashable.
    """
    with suppress(TypeError):
        if set(map(type, distinct := set(cells))) <= _TEXT_TYPES:
            normalized = {cell: name for cell in distinct if (name := to_cell_name(cell)) is not cell}
            names: list[Any] = list(map(normalized.get, cells, cells, strict=False)) if normalized else cells
            return names, set(names) if normalized else distinct
    names = list(map(to_cell_name, cells))
    return names, set(names)
