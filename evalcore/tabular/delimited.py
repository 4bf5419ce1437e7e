"""The CSV and TSV parser, and the table builder that it shares with the workbook parser."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, islice, repeat
from operator import itemgetter

from evalcore.errors import InputError, Problem
from evalcore.tabular.cells import parse_number, to_cell_name
from evalcore.tabular.headers import (
    HEADER_SEARCH_LINE_COUNT,
    count_known_headers,
    find_header_index,
    is_export,
    match_field_headers,
    normalize_header,
)
from evalcore.tabular.interning import TextInterner
from evalcore.tabular.limits import MAX_CELLS, MAX_COLUMNS, MAX_EMPTY_ROWS, MAX_FIELD_CHARS, check_shape, enforce_limit
from evalcore.tabular.problems import ProblemCollector
from evalcore.tabular.row_ids import TEXT_FIELDS
from evalcore.tabular.table import ROWS_PER_CHUNK, Table

csv.field_size_limit(MAX_FIELD_CHARS)

# A prefix that a spreadsheet evaluates as a formula. Exports escape it with one more apostrophe.
FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_TOTALS_LABEL = re.compile(
    r"(grand|overall|pass|percent)?(totals?|sum|count|average|avg|mean|median|stdev|rate|agreement|kappa)"
    r"(score|rating|rate)?"
)
_SEPARATORS = ",;\t|"

# The starting line numbers and the cells of consecutive rows.
type RowChunk = tuple[Sequence[int], Sequence[list[str]]]


def read_delimited(text: str, file: str) -> Table:
    first_lines = [line.group()[:20_000] for line in islice(_LINE.finditer(text), HEADER_SEARCH_LINE_COUNT)]
    header_index = _find_header_index(first_lines)
    # Only the header is sniffed, because free text in the data rows is full of commas and quotes.
    header = first_lines[header_index]
    try:
        separator = csv.Sniffer().sniff(header, "\t" if "\t" in header else _SEPARATORS).delimiter
    except csv.Error:
        separator = ","
    _check_cell_count(text, separator, file)
    is_padded = header.count(separator + " ") == header.count(separator) > 0
    try:
        table = build_table(
            _iter_row_chunks(text, file, header_index, delimiter=separator, skipinitialspace=is_padded), file
        )
        if separator == "\t" and '"' in text and _has_rows_inside_cell(table, header.count("\t")):
            raise _BadQuotesError([])
    except _BadQuotesError:
        if separator != "\t":
            raise
        # Many programs write TSV without quoting, so that a quote is a literal character.
        table = build_table(
            _iter_row_chunks(text, file, header_index, delimiter=separator, quoting=csv.QUOTE_NONE), file
        )
    if any(line.strip(_SEPARATORS + " \r\n") for line in first_lines[:header_index]):
        table.notices.append(format_header_notice(header_index + 1))
    if "\0" in text:
        table.check_storable()
    if is_export(table.columns):
        _unescape_formulas(table)
    return table


def _find_header_index(lines: list[str]) -> int:
    """Return the header's index in `lines`, parsed with the separator that gives the most regular table."""

    def rank_rows(rows: list[list[str]]) -> tuple[bool, int, int]:
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(map(count_known_headers, rows)) >= 2, widths.total(), max(widths.values(), default=0)

    return find_header_index(max((_parse_lines(lines, separator) for separator in "\t;,|"), key=rank_rows))


def _parse_lines(lines: list[str], separator: str) -> list[list[str]]:
    """Return the row that begins on each of `lines`. A continuation of a quoted field gives an empty row."""
    rows: list[list[str]] = [[] for _ in lines]
    reader, index = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    with suppress(csv.Error):  # reported with its line when the table is read
        for row in reader:
            rows[index], index = row, reader.line_num
    return rows


def _check_cell_count(text: str, separator: str, file: str) -> None:
    """Apply `MAX_CELLS` before parsing, because `csv.reader` allocates a whole row of any width."""
    if (separator_count := text.count(separator)) > MAX_CELLS:
        quoted_fields = re.finditer(rf'(?<![^{separator}\r\n])"[^"]*+(?:""[^"]*+)*+"', text)
        quoted_count = sum(text.count(separator, *field.span()) for field in islice(quoted_fields, MAX_CELLS))
        enforce_limit(MAX_CELLS, separator_count - quoted_count, "cells", file)


class _BadQuotesError(InputError):
    pass


def _has_rows_inside_cell(table: Table, tab_count: int) -> bool:
    """Return whether a cell contains whole rows, as happens when unquoted TSV has an unbalanced quote."""
    return any(
        cell and "\n" in cell and cell.count("\t") == tab_count * cell.count("\n")
        for cells in table.columns.values()
        for cell in cells
    )


def _iter_row_chunks(text: str, file: str, header_index: int, **dialect: str | int) -> Iterator[RowChunk]:
    # A BytesIO holds UTF-8, where a StringIO would hold four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    reader = csv.reader(islice(lines, header_index, None), strict=True, **dialect)  # type: ignore[arg-type]
    while True:
        first_line, rows = header_index + reader.line_num + 1, list[list[str]]()
        try:
            rows.extend(islice(reader, ROWS_PER_CHUNK))
        except csv.Error as error:
            raise _convert_csv_error(error, file, first_line + sum(map(_count_row_lines, rows))) from None
        if not rows:
            return
        are_single_line_rows = first_line + len(rows) == header_index + reader.line_num + 1
        line_counts = repeat(1, len(rows) - 1) if are_single_line_rows else map(_count_row_lines, rows[:-1])
        yield list(accumulate(line_counts, initial=first_line)), rows


def _count_row_lines(row: list[str]) -> int:
    text = ",".join(row)
    return 1 + text.count("\n") + text.count("\r") - text.count("\r\n")


def _convert_csv_error(error: csv.Error, file: str, line: int) -> InputError:
    if "field limit" in str(error):
        message = f"has a field over the limit of {MAX_FIELD_CHARS:,} characters, or an unclosed quote"
        return InputError(Problem(message, file, line))
    message = 'has a quote that is not closed, or text after one; a quote inside a field is written ""'
    return _BadQuotesError(Problem(message, file, line))


def _unescape_formulas(table: Table) -> None:
    for cells in table.columns.values():
        cells[:] = [cell[1:] if cell and cell[0] == "'" and FORMULA_PREFIX.match(cell) else cell for cell in cells]


def format_header_notice(line: int) -> str:
    return f"The header is on line {line}; the text above it was skipped."


def build_table(chunks: Iterator[RowChunk], file: str) -> Table:
    """Build a table whose header is the first row of `chunks`. Drop empty rows and empty unnamed columns."""
    (header_line, *_), (header, *_) = first_chunk = next(chunks)
    problems = ProblemCollector(file)
    width = len(header)
    check_shape(0, width, file)
    lines: list[int] = []
    cells: list[str | None] = []
    intern_texts = TextInterner()
    row_count = 0
    for chunk in chain([first_chunk], chunks):
        enforce_limit(MAX_COLUMNS, max(map(len, chunk[1])), "columns", file)
        line_numbers, data_rows = _filter_data_rows(chunk, header, problems)
        lines += line_numbers
        row_count += len(chunk[0])
        enforce_limit(MAX_EMPTY_ROWS, row_count - len(lines), "empty rows", file)
        check_shape(len(lines), width, file)
        cells += intern_texts(list(chain.from_iterable(data_rows)))
    table = Table(file, lines, {}, header_line)
    text_indexes = [header.index(name) for name in match_field_headers(header, TEXT_FIELDS).values()]
    while len(lines) > 1 and _is_totals_row(cells, width, text_indexes):
        table.notices.append(f"Line {lines.pop()} is a totals row and was skipped.")
        del cells[-width:]
    columns: list[tuple[int, str, str]] = []
    seen: set[str] = set()
    for index, name in enumerate(map(to_cell_name, header)):
        if (not name or name in seen) and not any(cell and cell.strip() for cell in cells[index::width]):
            continue
        seen.add(name := name or f"column {index + 1}")
        columns.append((index, name, name.casefold() if normalize_header(name) else name))
    key_counts = Counter(key for *_, key in columns)
    for index, name, key in columns:
        unique_name = name if key_counts[key] == 1 else f"{name} (column {index + 1})"
        table.columns[unique_name] = cells[index::width]
        if unique_name != name:
            table.repeated_headers[unique_name] = name
    problems.raise_if_any()
    return table


def _filter_data_rows(
    chunk: RowChunk, header: list[str], problems: ProblemCollector
) -> tuple[Sequence[int], Sequence[Sequence[str | None]]]:
    """Return the lines and cells of `chunk` without empty rows and repeated headers, padded to the header's width."""
    width = len(header)
    lines, rows = chunk
    if (
        width
        and set(map(len, rows)) == {width}
        and all(map(str.strip, map(itemgetter(0), rows)))
        and header not in rows
    ):
        return lines, rows
    data_rows = [(line, row) for line, row in zip(lines, rows, strict=True) if "".join(row).strip() and row != header]
    for line, row in data_rows:
        if "".join(row[width:]).strip():
            problems.add(f"has {len(row)} fields, but the header has {width}; is a quote missing?", line)
    return [line for line, _ in data_rows], [[*row[:width], *[None] * (width - len(row))] for _, row in data_rows]


def _is_totals_row(cells: list[str | None], width: int, text_indexes: list[int]) -> bool:
    """Return whether the last row is a unique label such as "Average", followed only by numbers and no output."""
    filled = [(index, cell) for index, cell in enumerate(cells[-width:]) if cell and cell.strip()]
    (label_index, label), *rest = filled or [(0, "")]
    return (
        bool(rest and _TOTALS_LABEL.fullmatch(normalize_header(label)))
        and all(index not in text_indexes and parse_number(cell.strip("% ")) is not None for index, cell in rest)
        and label not in cells[label_index:-width:width]
    )
