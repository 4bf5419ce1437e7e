"""Match a file's rows to the outputs of a stored run."""

from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import replace

from cases.models import Run
from evalcore.tabular.cells import parse_number, to_cell_name
from evalcore.tabular.layout import IGNORE, TableLayout
from evalcore.tabular.problems import ProblemCollector, quote_value
from evalcore.tabular.row_ids import derive_row_ids, get_id_header
from evalcore.tabular.table import Table

MATCHED_ID_COLUMN = "output id in the run"


def resolve_id_column(table: Table, layout: TableLayout, run: Run, items: Mapping[str, int]) -> TableLayout:
    """Return `layout`. If no id in `table` is in `items`, match by another column, or else by output text."""
    fields = layout.resolve_fields(table)
    if "output_id" in layout.get_explicit_roles(table).values() or "output_id" in fields:
        return layout
    if not items.keys().isdisjoint(_read_ids(table, fields)):
        return layout
    # Scores and raters are often small numbers, as ids can be.
    names = {
        header: table.get_distinct_names(header)
        for header in table.columns
        if header not in layout.get_explicit_roles(table)
    }
    id_columns = [h for h, ids in names.items() if ids <= items.keys() and any(parse_number(i) is None for i in ids)]
    if len(id_columns) == 1:
        table.notices.append(f"The column {quote_value(id_columns[0])} holds the run's output ids.")
    elif "output" in fields and (ids := _match_ids_by_text(table, fields, run)):
        table.columns[MATCHED_ID_COLUMN], id_columns = ids, [MATCHED_ID_COLUMN]
        table.notices.append("Rows were matched to the run's outputs by their text.")
    else:
        return layout
    ignored = {fields[field]: IGNORE for field in ("id", "case_id") if field in fields}
    return layout.model_copy(update={"columns": layout.columns | ignored | {id_columns[0]: "output_id"}})


def _match_ids_by_text(table: Table, fields: Mapping[str, str], run: Run) -> list[str] | None:
    """Return an id per row, or None unless most rows match one output. Unmatched rows get their text as the id."""
    used = [field for field in ("output", "input") if field in fields]
    stored = run.items.values_list("key", *({"output": "output__text", "input": "case__input"}[f] for f in used))
    keys = [(tuple(map(to_cell_name, texts)), key) for key, *texts in stored.iterator(2000)]
    counts = Counter(texts for texts, _ in keys)
    unique = {texts: key for texts, key in keys if counts[texts] == 1}
    rows = list(zip(*(table.get_names(fields[field]) for field in used), strict=True))
    is_match = sum(texts in unique for texts in rows) > len(rows) / 2
    return [unique.get(texts) or f"{texts[0][:100]} (by text)" for texts in rows] if is_match else None


def check_output_ids(table: Table, fields: Mapping[str, str], run: Run, items: Container[str]) -> None:
    problems = ProblemCollector(table.name)
    ids = _read_ids(table, fields)
    if all(map(items.__contains__, ids)):
        return
    unknown = {key: line for key, line in zip(reversed(ids), reversed(table.lines), strict=True) if key not in items}
    failed = set(run.outputs.exclude(error="").values_list("key", flat=True))
    header = get_id_header(fields) or fields.get("output")
    for key in sorted(unknown.keys() - failed - {""}, key=unknown.__getitem__):
        message = f"the run {quote_value(run.name)} has no output {quote_value(key)}{_format_id_hint(key, items)}"
        problems.add(message, unknown[key], None if header == MATCHED_ID_COLUMN else header)
    problems.raise_if_any()


def _read_ids(table: Table, fields: Mapping[str, str]) -> list[str]:
    """Read the ids from a copy of `table`, to add no notices. Invalid ids are reported when scores are parsed."""
    return derive_row_ids(replace(table, notices=[]), fields, ProblemCollector(table.name))[0]


def _format_id_hint(key: str, items: Container[str]) -> str:
    spellings = [key.removesuffix(".0").zfill(width) for width in range(20)]
    match = next((spelling for spelling in spellings if spelling in items), None)
    return f"; it has {quote_value(match)}, so a spreadsheet may have taken the id for a number" if match else ""
