"""Describe how a file's columns and values were parsed, so that the user can correct it before storing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from cases.parsers.cases import map_case_fields, parse_nested_header
from evalcore.formats.score_sheets.cells import build_score_sheet, count_values_by_criterion
from evalcore.formats.score_sheets.levels import BLANK, LevelParser, get_criterion_mapping, normalize_level
from evalcore.formats.score_sheets.reader import _create_scores_with_inferred_rubric, build_level_parsers
from evalcore.formats.score_sheets.rows import NOT_APPLICABLE, OFF_SCALE
from evalcore.rubric_spec import RubricSpec, normalize_name
from evalcore.tabular.cells import to_cell_text
from evalcore.tabular.layout import IGNORE
from evalcore.tabular.problems import format_column_options
from evalcore.tabular.table import Table
from ingestion.imports.row_matching import MATCHED_ID_COLUMN
from ingestion.imports.validation import ParsedImport, find_ambiguous_headers, plan_item_columns

MAX_COLUMNS_SHOWN, MAX_VALUES_SHOWN = 80, 30


@dataclass(frozen=True, slots=True)
class ColumnPreview:
    header: str
    examples: list[str]
    role: str
    criterion: str
    source: str
    is_chosen: bool


@dataclass(frozen=True, slots=True)
class ValuePreview:
    """A cell value that is not a level name. `level` is the level that it maps to, or "" if unmapped."""

    criterion: str
    value: str
    count: int
    level: str
    choices: tuple[str, ...]
    is_chosen: bool


def build_column_previews(parsed: ParsedImport, error_text: str) -> list[ColumnPreview]:
    """Describe each column. One whose current meaning `error_text` asks to confirm gets no preselected role."""
    previews: dict[str, ColumnPreview] = {}
    for table, meanings in _iter_column_meanings(parsed):
        for header in table.columns:
            role, criterion, source = [*meanings.get(header, IGNORE).split(":", 2), "", ""][:3]
            questioned_role = role if role in ("rater", "judge") else IGNORE
            if format_column_options({header: questioned_role}) in error_text:
                role = criterion = source = ""
            is_chosen = header in parsed.request.layout.columns
            previews.setdefault(
                header, ColumnPreview(header, _collect_examples(table, header), role, criterion, source, is_chosen)
            )
    previews.pop(MATCHED_ID_COLUMN, None)
    return list(previews.values())[:MAX_COLUMNS_SHOWN]


def _iter_column_meanings(parsed: ParsedImport) -> Iterator[tuple[Table, dict[str, str]]]:
    """Yield each table with its column meanings. An ambiguous column has "" until the user chooses one."""
    for table, _ in parsed.score_tables:
        ambiguous = dict.fromkeys(find_ambiguous_headers(parsed, table), "")
        yield table, plan_item_columns(parsed, table).get_roles() | ambiguous
    if parsed.request.kind == "all":
        table = parsed.contents.get_table("outputs")
        yield table, plan_item_columns(parsed, table).get_roles()
    if parsed.request.kind == "cases":
        table = parsed.contents.get_table("cases")
        nested = {header: key[0] for header in table.columns if (key := parse_nested_header(header))}
        fields = {header: field for field, header in map_case_fields(table, parsed.layout).items()}
        yield table, nested | parsed.layout.get_explicit_roles(table) | fields


def _collect_examples(table: Table, header: str) -> list[str]:
    texts = (to_cell_text(cell) for cell in islice(table.columns[header], 200))
    return list(dict.fromkeys(text[:90] for text in texts if text))[:3]


def infer_preview_rubric(parsed: ParsedImport) -> RubricSpec:
    """Infer the rubric of a file whose validation failed before it returned one."""
    sheets = [build_score_sheet(table, parsed.layout, {}, expect) for table, expect in parsed.score_tables]
    return _create_scores_with_inferred_rubric(sheets, parsed.layout).rubric


def build_value_previews(parsed: ParsedImport, rubric: RubricSpec) -> list[ValuePreview]:
    readers = build_level_parsers(rubric, parsed.layout)
    sheets = [build_score_sheet(table, parsed.layout, readers, expect) for table, expect in parsed.score_tables]
    only_criterion_id = rubric.criteria[0].id if len(readers) == 1 else None
    values: dict[str, Counter[str]] = {normalize_name(key): Counter() for key in readers}
    for side in count_values_by_criterion(sheets, only_criterion_id):
        for key, counts in side.items():
            values.get(normalize_name(key), Counter()).update(counts)
    previews = [
        preview
        for key, reader in readers.items()
        for text, count in values[normalize_name(key)].most_common()
        if (preview := _build_value_preview(reader, text, count, get_criterion_mapping(key, parsed.layout.levels)))
    ]
    return sorted(previews, key=lambda preview: -preview.count)[:MAX_VALUES_SHOWN]


def _build_value_preview(reader: LevelParser, text: str, count: int, mapping: dict[str, str]) -> ValuePreview | None:
    state, score = reader.parse_cell(text, between_levels=True)
    if state != OFF_SCALE and text not in reader.applied_mappings:
        return None
    criterion = reader.criterion
    level = {NOT_APPLICABLE: "n/a", BLANK: BLANK}.get(state, "") if score is None else criterion.get_level_name(score)
    return ValuePreview(criterion.id, text, count, level, criterion.names, normalize_level(text) in mapping)
