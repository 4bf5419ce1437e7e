"""Classify a table's columns as scores, ids, source names or notes."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace

from evalcore.formats.score_sheets.column_roles import (
    SOURCE_FIELDS,
    ExpectedSide,
    ScoreColumn,
    assign_sides,
    exclude_other_criteria,
    exclude_summary_columns,
    infer_criteria,
)
from evalcore.formats.score_sheets.header_keywords import (
    COMPARISON_WORDS,
    LEVEL_WORDS,
    METADATA_WORDS,
    NOTE_WORDS,
    QUALITY_WORDS,
    SCORE_WORDS,
    extract_source_name,
    infer_header_side,
    infer_side,
    is_explicit_score_source,
    is_person_header,
)
from evalcore.formats.score_sheets.levels import BLANK, LevelParsers, normalize_level
from evalcore.formats.score_sheets.row_keys import find_id_qualifiers, is_key_header
from evalcore.formats.score_sheets.rows import OFF_SCALE, TUNING_HEADER_PREFIX
from evalcore.formats.score_sheets.rubric_inference import MAX_NOMINAL_LEVELS
from evalcore.tabular.cells import parse_number
from evalcore.tabular.headers import DERIVED_COLUMNS, normalize_header, split_header_words
from evalcore.tabular.layout import ID_FIELDS, SCORE_SIDES, TableLayout
from evalcore.tabular.row_ids import TEXT_FIELDS, get_id_header, is_long_format
from evalcore.tabular.table import Table

MIN_CONSTANT_ROW_COUNT = 5
_TASK_DESCRIPTION_KEYS = ("title", "headline", "text", "summary", "message")
_ROW_KEY_FIELDS = ("output_id", "id", "case_id", "input", "output", "criterion", "rater")


@dataclass(slots=True)
class ColumnPlan:
    fields: dict[str, str]
    score_columns: list[ScoreColumn] = field(default_factory=list)
    # The columns that form the output's id, if there are several.
    id_parts: list[str] = field(default_factory=list)

    def get_roles(self) -> dict[str, str]:
        """Return the role of each used column, in the format of `TableLayout.columns`."""
        notes = {column.note: "note" for column in self.score_columns if column.note}
        scores = {c.header: f"{c.side}:{c.criterion}:{c.source}".rstrip(":") for c in self.score_columns}
        fields = {header: name for name, header in self.fields.items()}
        return notes | fields | dict.fromkeys(self.id_parts, "output_id") | scores


def plan_columns(table: Table, layout: TableLayout, parsers: LevelParsers, expected_side: ExpectedSide) -> ColumnPlan:
    """Infer the role of each column."""
    roles = layout.get_explicit_roles(table)
    plan = ColumnPlan(_resolve_fields(table, layout, parsers, roles, expected_side))
    used_headers = {*roles, *plan.fields.values(), *DERIVED_COLUMNS}
    used_headers.update(header for header in table.columns if header.startswith(TUNING_HEADER_PREFIX))
    unused_headers = [header for header in table.columns if header not in used_headers]
    criteria = set(map(normalize_header, parsers))
    notes = [header for header in unused_headers if NOTE_WORDS.intersection(split_header_words(header))]
    notes = [h for h in notes if normalize_header(h) not in criteria and h not in table.score_headers]
    candidates = [_parse_score_header(header, parsers) for header in unused_headers if header not in notes]
    if table.score_headers:
        # The file format determines the side, so `ai_generated` is a criterion and not a judge.
        candidates = [
            replace(c, side="", source="" if c.criterion else c.header) if c.side else c
            for c in candidates
            if c.header in table.score_headers
        ]
    candidates = [column for column in candidates if _is_score_column(table, column, parsers)]
    if not table.score_headers:
        candidates = exclude_summary_columns(candidates)
        if not parsers and _can_be_numeric_codes(table, candidates, plan.fields, roles, expected_side):
            candidates = []
    if parsers:
        candidates = exclude_other_criteria(candidates)
    if "score" in plan.fields:
        candidates = _add_score_column(candidates, plan.fields.pop("score"), plan.fields, bool(parsers))
    explicit_parts = {header: _split_role(role) for header, role in roles.items()}
    explicit_parts = {header: parts for header, parts in explicit_parts.items() if parts[0] in SCORE_SIDES}
    parsed_headers = {header: _parse_score_header(header, parsers) for header in explicit_parts}
    if not parsers:
        # An explicit side for `tone_cy` must not separate it from the criterion of `tone_anna`.
        without_criterion = [
            parsed_headers[header] for header, (_, criterion, _) in explicit_parts.items() if not criterion
        ]
        inferred = infer_criteria([*candidates, *without_criterion], plan.fields)
        parsed_headers |= {column.header: column for column in inferred if column.header in explicit_parts}
        candidates = [column for column in inferred if column.header not in explicit_parts]
    explicit_columns = [
        _build_explicit_column(parsed_headers[header], parts, plan.fields, parsers)
        for header, parts in explicit_parts.items()
    ]
    plan.score_columns = explicit_columns + assign_sides(
        candidates, explicit_columns, plan.fields, len(parsers), expected_side
    )
    plan.score_columns = [replace(column, note=_find_note_header(column, notes, plan)) for column in plan.score_columns]
    _complete_id(table, plan, roles)
    return plan


def _complete_id(table: Table, plan: ColumnPlan, roles: Mapping[str, str]) -> None:
    """Add the columns that identify an output but have no standard header."""
    fields = plan.fields
    if named_parts := [header for header, role in roles.items() if role == "output_id"]:
        plan.id_parts = named_parts
    elif qualifiers := find_id_qualifiers(table, fields, plan.score_columns, roles):
        id_column = fields.get("output_id") or fields.get("id") or fields["case_id"]
        systems = [fields["system"]] if "system" in fields else []
        plan.id_parts = [id_column, *systems, *qualifiers]
        plan.score_columns = [column for column in plan.score_columns if column.header not in qualifiers]
        fields.setdefault("id", id_column)
        fields["output_id"] = table.join_columns(plan.id_parts)
    elif plan.score_columns and fields.keys().isdisjoint((*ID_FIELDS, *TEXT_FIELDS)):
        used = {*roles, *plan.get_roles()}
        headers = [h for h in table.columns if h not in used and split_header_words(h)[-1:] in (["id"], ["ref"])]
        # With a row for each rater, a value that never recurs identifies the label and not the output.
        if len(headers) == 1 and (table.count_distinct(headers[0]) < len(table.lines) or not is_long_format(fields)):
            fields["id"] = headers[0]


def _add_score_column(
    candidates: list[ScoreColumn], header: str, fields: Mapping[str, str], has_rubric: bool
) -> list[ScoreColumn]:
    # In long format, `rater_team` is an attribute of the rater and not a second score column.
    long_sides = {side for side, name in SOURCE_FIELDS.items() if name in fields}
    candidates = [c for c in candidates if c.side not in long_sides or SCORE_WORDS & set(split_header_words(c.header))]
    # With `clarity` and `tone` in a row for each rater, `verdict` is one more criterion.
    names_criteria = long_sides and not has_rubric and "criterion" not in fields
    is_sibling = (
        names_criteria and normalize_header(header) != "score" and any(not column.side for column in candidates)
    )
    return [*candidates, ScoreColumn(header, "", source=header if is_sibling else "")]


def _resolve_fields(
    table: Table, layout: TableLayout, parsers: LevelParsers, roles: Mapping[str, str], expected_side: ExpectedSide
) -> dict[str, str]:
    """Resolve the fields, except headers such as `judge` or `summary` whose values turn out to be scores."""
    fields = layout.resolve_fields(table)
    for name in ("title", "output"):
        if name in fields and fields[name] not in roles and _is_task_description(table, fields, fields[name]):
            del fields[name]
    criteria = set() if "criterion" in fields else set(map(normalize_header, parsers))
    for name, header in list(fields.items()):
        if header in roles or header not in table.columns:
            continue
        if table.score_headers and name != "score":
            holds_scores = header in table.score_headers
        elif normalize_header(header) in criteria:
            holds_scores = _is_on_scale(table, header, parsers)
        elif name in SOURCE_FIELDS.values() and not {"id", "name"} & set(split_header_words(header)):
            has_score_values = _is_on_any_scale(table, header, parsers) or _has_human_label_values(table, header)
            holds_scores = has_score_values and not _has_source_codes(table, fields, name, parsers)
        else:
            continue
        if holds_scores:
            del fields[name]
    if (
        expected_side == "model"
        and not fields.keys() & {"judge", "output"}
        and normalize_header(fields.get("system", "")) == "model"
    ):
        fields["judge"] = fields.pop("system")
    if (
        "rater" not in fields
        and fields.get("judge", "") not in roles
        and _is_judge_field_human(table, fields, roles, expected_side)
    ):
        fields["rater"] = fields.pop("judge")
    return fields


def _is_task_description(table: Table, fields: Mapping[str, str], header: str) -> bool:
    """Return whether `header` describes the labelling task, as in a crowdsourcing batch, and not each output."""
    if "body" in fields or normalize_header(header) not in _TASK_DESCRIPTION_KEYS:
        return False
    value_count, id_column = table.count_distinct(header), get_id_header(fields)
    output_count = table.count_distinct(id_column) if id_column else 0
    if header == fields.get("title") and "rater" in fields and 2 * value_count <= output_count:
        return True
    row_count = len(table.lines)
    if "rater" in fields and header != fields.get("title"):
        row_count //= table.count_distinct(fields["rater"])
    return value_count == 1 and (output_count or row_count) >= MIN_CONSTANT_ROW_COUNT


def _can_be_numeric_codes(
    table: Table,
    candidates: list[ScoreColumn],
    fields: Mapping[str, str],
    roles: Mapping[str, str],
    expected_side: ExpectedSide,
) -> bool:
    """Return whether `candidates` may be numeric codes, with the scores in a categorical column that is not read."""
    if not candidates or any(column.side for column in candidates):
        return False
    headers = [column.header for column in candidates]
    non_score_headers = {h for h, role in roles.items() if _split_role(role)[0] not in SCORE_SIDES}
    # With no column of raters, a single numeric column under an unknown header may be their ids.
    may_be_rater_id = (
        expected_side == "human"
        and len(headers) == 1
        and fields.keys().isdisjoint(("rater", "judge", "score"))
        and roles.keys() == non_score_headers
        and (SCORE_WORDS | QUALITY_WORDS).isdisjoint(split_header_words(headers[0]))
        and all(value.isdecimal() for value in table.get_distinct_names(headers[0]))
    )
    is_code = may_be_rater_id or all(_is_constant_number(table, header) for header in headers)
    return is_code and bool(find_categorical_columns(table, {*fields.values(), *non_score_headers, *headers}))


def _is_constant_number(table: Table, header: str) -> bool:
    is_constant = len(table.lines) >= MIN_CONSTANT_ROW_COUNT and table.count_distinct(header) == 1
    return is_constant and parse_number(table.get_names(header)[0]) is not None


def find_categorical_columns(table: Table, used: Container[str]) -> list[str]:
    """Return the columns outside `used` whose few short values could be the levels of a criterion."""
    return [
        header
        for header in table.columns
        if header not in used
        and (METADATA_WORDS | NOTE_WORDS).isdisjoint(split_header_words(header))
        and not is_person_header(header)
        and _has_few_levels(table, header)
        and table.count_distinct(header) < len(table.lines)
        and max(map(len, table.get_distinct_names(header))) <= 40
    ]


def _has_few_levels(table: Table, header: str) -> bool:
    values = table.get_distinct_names(header) - {""}
    return 2 <= len(values) <= MAX_NOMINAL_LEVELS and not any(value.startswith(("[", "{")) for value in values)


def _is_judge_field_human(
    table: Table, fields: Mapping[str, str], roles: Mapping[str, str], expected_side: ExpectedSide
) -> bool:
    """Return whether `evaluator` or `grader` names raters: in a label file, or if the judge has its own column."""
    key = normalize_header(fields.get("judge", ""))
    if expected_side == "model" or not key.startswith(("evaluator", "grader")):
        return False
    if any(infer_header_side(name) == "model" for name in table.get_distinct_names(fields["judge"])):
        return False
    for header in (header for header, role in roles.items() if _split_role(role)[0] == "human"):
        # With a row for each judge, a label column has the same values for every judge.
        labels: dict[str, Counter[str]] = defaultdict(Counter)
        for name, label in zip(table.get_names(fields["judge"]), table.get_names(header), strict=True):
            labels[name][label] += 1
        if len({frozenset(counts.items()) for counts in labels.values()}) > 1:
            return True
    sides = _find_score_sides(table, fields, {})
    return "human" not in sides and (expected_side == "human" or "model" in sides)


def _find_score_sides(table: Table, fields: Mapping[str, str], parsers: LevelParsers) -> set[str]:
    columns = (_parse_score_header(h, parsers) for h in table.columns if h not in fields.values())
    return {column.side for column in columns if _is_score_column(table, column, parsers)}


def _has_human_label_values(table: Table, header: str) -> bool:
    """Return whether `header` shares its values with a human score column."""
    human_headers = (h for h in table.columns if h != header and infer_header_side(h) == "human")
    values = table.get_distinct_names(header) - {""}
    return len(values) <= 12 and any(len(values & table.get_distinct_names(h)) > 1 for h in human_headers)


def _has_source_codes(table: Table, fields: Mapping[str, str], name: str, parsers: LevelParsers) -> bool:
    """Return whether the field `name` has rater or judge codes such as 1 and 2, which resemble scores."""
    is_only_source = name == "rater" or "rater" not in fields
    has_score_header = normalize_header(fields.get("score", "")) == "score"
    if has_score_header and is_only_source and ("criterion" in fields or "output" not in fields):
        return True  # the documented format, in which even `good` is a name
    values = table.get_distinct_names(fields[name]) - {""}
    if not all(len(value) == 1 or parse_number(value) is not None for value in values):
        return False
    if name == "rater":
        # The values are names if another column contains the labels.
        sides = _find_score_sides(table, fields, parsers)
        if "criterion" not in fields and (id_column := get_id_header(fields)):
            pairs = set(zip(table.get_names(id_column), table.get_names(fields[name]), strict=True))
            if 2 * table.count_distinct(id_column) <= len(pairs) == len(table.lines):
                return True
        if "score" in fields or sides - {"model"} or (len(values) == 1 and len(table.lines) > 2):
            return True
        # Without a judge's column to compare with, any column of categories is as likely to hold the scores.
        described = {header for field, header in fields.items() if field != "category"}
        return not sides and "judge" not in fields and bool(find_categorical_columns(table, described))
    keys = [fields[f] for f in _ROW_KEY_FIELDS if f in fields]
    keys += filter(is_key_header, table.columns)
    rows = list(zip(*map(table.get_names, keys), strict=True))
    separates_rows = len(set(rows)) < len(set(zip(rows, table.get_names(fields[name]), strict=False)))
    return separates_rows and len(values) * len(set(rows)) <= 2 * len(rows)


def _split_role(role: str) -> list[str]:
    """Split a role such as `human:tone:anna` into side, criterion and source."""
    return [*(part.strip() for part in role.split(":", 2)), "", ""][:3]


def _build_explicit_column(
    column: ScoreColumn, role_parts: list[str], fields: Mapping[str, str], parsers: LevelParsers
) -> ScoreColumn:
    """Complete `role_parts` from the header, so that `Anna=human` and `Bo=human` remain two raters."""
    header, (side, criterion, source) = column.header, role_parts
    default_source = "" if normalize_header(header) == normalize_header(criterion) else column.source
    criterion = criterion or column.criterion
    if SOURCE_FIELDS.get(side) in fields and not source:
        names_criterion = not parsers and "criterion" not in fields
        return ScoreColumn(header, side, criterion or (column.source if names_criterion else ""))
    return ScoreColumn(header, side, criterion, source or default_source)


def _parse_score_header(header: str, parsers: LevelParsers) -> ScoreColumn:
    """Extract the side, criterion and source from a header such as `Tone (Alice)` or `judge_tone_score`."""
    words = split_header_words(header)
    for key in sorted(parsers, key=len, reverse=True):
        if normalize_header(key) == normalize_header(header):
            return ScoreColumn(header, "", key)
        criterion_words = split_header_words(key)
        for start in range(len(words) - len(criterion_words) + 1 if criterion_words else 0):
            if words[start : start + len(criterion_words)] == criterion_words:
                rest = words[:start] + words[start + len(criterion_words) :]
                return ScoreColumn(header, infer_side(rest), key, extract_source_name(header, criterion_words))
    return ScoreColumn(header, infer_side(words), "", extract_source_name(header))


def _is_on_scale(table: Table, header: str, parsers: LevelParsers) -> bool:
    counts = Counter(table.get_names(header))
    del counts[""]
    sample = counts.most_common(200)
    on_scale_count = sum(count for text, count in sample if _can_be_level(text, parsers))
    return on_scale_count > sum(count for _, count in sample) / 2


def _is_on_any_scale(table: Table, header: str, parsers: LevelParsers) -> bool:
    """Return whether the values fit the rubric, or a scale that could be inferred."""
    return _is_on_scale(table, header, {}) or _is_on_scale(table, header, parsers)


def _can_be_level(text: str, parsers: LevelParsers) -> bool:
    if parsers:
        return any(p.parse_cell(text, True).state not in (OFF_SCALE, BLANK) for p in parsers.values())
    number = parse_number(text)
    return normalize_level(text) in LEVEL_WORDS if number is None else abs(number) <= 100


def _is_score_column(table: Table, column: ScoreColumn, parsers: LevelParsers) -> bool:
    header, words = column.header, set(split_header_words(column.header))
    if column.criterion and not column.source:
        return True
    if column.header in table.score_headers and not parsers and _has_few_levels(table, column.header):
        return True
    # Ignore the criterion's own words: it may have a metadata name such as `difficulty`.
    others = words - set(split_header_words(column.criterion))
    if (
        others & (METADATA_WORDS | COMPARISON_WORDS)
        or (others == words and is_person_header(column.header))
        or column.header.startswith(("column ", "Unnamed: "))
    ):
        return False
    if column.side or words & SCORE_WORDS:
        # The header denotes scores, so off-scale values are reported instead of skipped.
        values = table.get_distinct_names(column.header)
        is_short = len(values) <= 12 and max(map(len, values)) <= 40
        return (is_short and is_explicit_score_source(column.source)) or _is_on_any_scale(table, header, parsers)
    is_row_number = table.get_names(header)[:8] in (list("01234567"), list("12345678"))
    return bool(words) and not is_row_number and _is_on_scale(table, header, parsers)


def _find_note_header(column: ScoreColumn, notes: list[str], plan: ColumnPlan) -> str | None:
    """Return the note column for `column`: `tone_note` for tone, `judge_reason` for the judge, else `note`."""
    column_words = {*split_header_words(column.header), *split_header_words(column.criterion)}
    matches = []
    for header in notes:
        rest = set(split_header_words(header)) - NOTE_WORDS - SCORE_WORDS
        extra = list(rest - column_words)
        if not extra or (infer_side(extra) == column.side and all(infer_side([word]) for word in extra)):
            matches.append((len(rest & column_words), header))
    if matches:
        return max(matches)[1]
    is_model = column.side == "model"
    preferred_field, fallback_field = ("reason", "note") if is_model else ("note", "reason")
    is_only_side = all((score.side == "model") == is_model for score in plan.score_columns)
    return plan.fields.get(preferred_field) or (plan.fields.get(fallback_field) if is_only_side else None)
