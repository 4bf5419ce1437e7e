"""The Excel parser. Each cell becomes the text that a CSV export of the sheet would contain."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from evalcore.errors import InputError, Problem
from evalcore.tabular.delimited import build_table, format_header_notice
from evalcore.tabular.headers import HEADER_SEARCH_LINE_COUNT, count_known_headers, find_header_index
from evalcore.tabular.limits import MAX_CELLS, MAX_UNPACKED_BYTES, enforce_limit
from evalcore.tabular.problems import INSPECT_LOG_MESSAGE, ProblemCollector, format_value_list, quote_value
from evalcore.tabular.table import ROWS_PER_CHUNK, Table

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]{0,200}>""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s{0,200}<(?:\w{1,20}:)?v>(\d{1,10})""")
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^<>/]{0,200})>\s*<f\b[^<>]*>(?:[^<]*</f>)?\s*(?:<v>([^<]*))?')
_CORRUPT_FILE_ERRORS = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, SyntaxError)


def read_workbook(data: bytes, file: str, sheet_name: str | None) -> Table:
    try:
        _check_size(archive := zipfile.ZipFile(io.BytesIO(data)), file)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheet = _select_sheet(workbook, names, sheet_name, file)
        _check_formulas(archive, sheet.name, file)
    except _CORRUPT_FILE_ERRORS as error:
        raise InputError(Problem(f"is not a workbook that can be read: {error}", file)) from None
    rows = _iter_sheet_rows(sheet)
    first_rows = list(islice(rows, HEADER_SEARCH_LINE_COUNT))
    header_index = find_header_index([cells for _, cells in first_rows])
    rows = chain(first_rows[header_index:], rows)
    chunks = iter(lambda: list(islice(rows, ROWS_PER_CHUNK)), [])
    table = build_table((([n for n, _ in chunk], [cells for _, cells in chunk]) for chunk in chunks), file)
    table.check_storable()
    if any(any(cells) for _, cells in first_rows[:header_index]):
        table.notices.append(format_header_notice(header_index + 1))
    table.sheets = [sheet.name, *(name for name in names if name != sheet.name)]
    if len(names) > 1 and sheet_name is None:
        table.notices.append(
            f"Read the sheet {quote_value(sheet.name)}, and not {format_value_list(table.sheets[1:])}."
        )
    return table


def _check_size(archive: zipfile.ZipFile, file: str) -> None:
    """Apply the size limits before the workbook is opened, since a small file can need unbounded memory.

    calamine loads a sheet as a dense grid, with a copy of a shared string in each cell that refers to it.
    """
    names = archive.namelist()
    if "_journal/start.json" in names:
        raise InputError(Problem(INSPECT_LOG_MESSAGE, file))
    if "xl/workbook.xml" not in names:
        raise InputError(Problem("is a zip file, but not an .xlsx workbook; save it as .xlsx or CSV", file))
    enforce_limit(MAX_UNPACKED_BYTES, sum(p.file_size for p in archive.infolist()), "bytes when unpacked", file)
    shared_strings = b"".join(
        _read_member(archive, name) for name in names if name.lower().endswith("sharedstrings.xml")
    )
    lengths = [len(text) for text in re.split(rb"</(?:\w+:)?si>", shared_strings)]
    for name in names:
        member = _read_member(archive, name)
        row_count, last_column, text_bytes = 0, b"", 0
        for cell in _FILLED_CELL.finditer(member):
            row_count = max(row_count, int(cell[2]))
            last_column = cell[1] if (len(cell[1]), cell[1]) > (len(last_column), last_column) else last_column
        width = sum((letter - ord("@")) * 26**exponent for exponent, letter in enumerate(reversed(last_column)))
        enforce_limit(MAX_CELLS, row_count * width, "cells between a sheet's first and last", file)
        if max(lengths) * member.count(b"v>") > MAX_UNPACKED_BYTES:
            text_bytes = sum(lengths[min(int(m[1]), len(lengths) - 1)] for m in _SHARED_TEXT.finditer(member))
        enforce_limit(MAX_UNPACKED_BYTES, text_bytes, "bytes when unpacked", file)


def _check_formulas(archive: zipfile.ZipFile, sheet_name: str, file: str) -> None:
    """Reject formulas with no cached result. A script omits the result, or writes 0 and sets `fullCalcOnLoad`."""
    workbook = ElementTree.fromstring(_read_member(archive, "xl/workbook.xml"))
    links = ElementTree.fromstring(_read_member(archive, "xl/_rels/workbook.xml.rels"))
    sheets = {s.get("name"): v for s in workbook.iterfind(".//{*}sheet") for k, v in s.items() if k.endswith("}id")}
    path = {link.get("Id"): link.attrib["Target"] for link in links}[sheets[sheet_name]]
    never_calculated = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    problems = ProblemCollector(file)
    for cell in _FORMULA.finditer(_read_member(archive, path[1:] if path.startswith("/") else f"xl/{path}")):
        column, row, attributes, result = cell.groups()
        if (not result and b't="str"' not in attributes) or (never_calculated and result == b"0"):
            cause = f"the formula in {column.decode()}{row.decode()} has no saved result"
            problems.add(f"{cause}; open the workbook in a spreadsheet program and save it again", int(row))
    problems.raise_if_any()


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read the zip member `name`. One that exceeds its declared size fails its checksum."""
    with archive.open(name) as member:
        return b"".join(iter(lambda: member.read(2**20), b""))


def _select_sheet(workbook: CalamineWorkbook, names: list[str], requested_name: str | None, file: str) -> CalamineSheet:
    """Return the first sheet with known headers, since a sheet of notes often precedes the data."""
    first = None
    for name in (name for name in names if requested_name is None or name.casefold() == requested_name.casefold()):
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        if sheet.height and any(
            count_known_headers(cells) >= 2 for _, cells in islice(_iter_sheet_rows(sheet), HEADER_SEARCH_LINE_COUNT)
        ):
            return sheet
        first = first or (sheet if sheet.height else None)
    if first is None:
        cause = (
            f"has no non-empty sheet {quote_value(requested_name)}; it has {format_value_list(names)}"
            if requested_name
            else "is empty"
        )
        raise InputError(Problem(cause, file))
    return first


def _iter_sheet_rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its number. A vertically merged cell's value is repeated in each of its rows."""
    left = sheet.start[1] if sheet.start else 0
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        merged.setdefault(top, []).append((column - left, bottom))
    values_by_row: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    spans: dict[int, tuple[int, str]] = {}
    for row, values in enumerate(values_by_row):
        cells = [_format_cell(value) for value in values]
        if any(cells):
            for column, (bottom, text) in spans.items():
                cells[column] = text if row <= bottom else cells[column]
        spans |= {c: (bottom, cells[c]) for c, bottom in merged.get(row, []) if 0 <= c < len(cells)}
        yield row + 1, cells


def _format_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
