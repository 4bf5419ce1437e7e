"""Detect rows that share an id but describe different outputs, so that their scores are never merged."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence

from evalcore.errors import Problem
from evalcore.formats.score_sheets.column_roles import ScoreColumn
from evalcore.formats.score_sheets.header_keywords import ID_SUFFIXES, NOTE_WORDS, is_person_header
from evalcore.schema import MAX_NAME_CHARS
from evalcore.tabular.headers import DERIVED_COLUMNS, is_export, normalize_header, split_header_words
from evalcore.tabular.layout import ID_FIELDS
from evalcore.tabular.problems import format_column_options, format_value_list
from evalcore.tabular.row_ids import TEXT_FIELDS, get_id_header, is_long_format
from evalcore.tabular.table import Table

type RowKeys = list[tuple[object, ...]]

_TURN_KEYS = frozenset({"turn", "turnid", "turnindex", "turnnumber"})
_TRIAL_KEYS = frozenset({"agent", "trial", "rollout", "epoch"})
_PART_WORDS = frozenset(
    {"step", "round", "part", "section", "segment", "sentence", "paragraph", "chunk", "message", "variant"}
)
_TIME_WORDS = frozenset({"time", "timestamp", "date", "at", "created", "updated", "seconds", "duration"})
_SOURCE_FIELDS = ("rater", "judge", "criterion", "order", "blind", "ruling")
_NON_KEY_FIELDS = ("output_id", "id", "note", "reason", "error", "state", "simulated", "draws", "labelled_at")
# A column of scores separates a few repeated labels by chance, because a correction changes the score.
_MIN_SCORE_SPLIT_COUNT = 5
_MIN_CROSSED_ID_COUNT = 8


def is_key_header(header: str) -> bool:
    """Return whether `header` usually names a part of an output's id."""
    return normalize_header(header) in _TURN_KEYS | _TRIAL_KEYS


def find_id_qualifiers(
    table: Table, fields: Mapping[str, str], columns: Sequence[ScoreColumn], roles: Container[str]
) -> list[str]:
    """Return the columns such as `turn` or `trial` that extend the id without doubt about their meaning."""
    has_labels = any(column.side != "model" for column in columns)
    headers = [
        header
        for header in table.columns
        if (has_labels and header == fields.get("sample")) or (is_key_header(header) and header not in roles)
    ]
    id_headers = [fields[field] for field in ID_FIELDS if field in fields]
    if not headers or not id_headers or is_export(table.columns):
        return []
    ids = _zip_columns(table, [*id_headers, *_get_headers(fields, ["system"])])
    turns = [h for h in headers if normalize_header(h) in _TURN_KEYS and _count_splits(ids, table.get_names(h))]
    keys = _extend_keys(table, ids, [*turns, *_get_headers(fields, _SOURCE_FIELDS)])
    # If only a judge's scores vary, a trial may be a repeated judgment of one output.
    labels = [table.get_names(c.header) for c in columns if c.side != "model" and c.header not in headers]
    if not any(_count_splits(keys, values, skip_blank=True) for values in labels):
        return turns
    trials = [h for h in headers if h not in turns and _count_splits(keys, table.get_names(h))]
    return turns + trials if len(set(_extend_keys(table, keys, trials))) == len(keys) else turns


def find_merged_rows(
    table: Table,
    fields: Mapping[str, str],
    columns: Sequence[ScoreColumn],
    roles: Container[str],
    output_ids: list[str],
) -> list[Problem]:
    """Return a problem if a column that is not part of the id separates rows that would be merged."""
    if is_export(table.columns) or not any(output_ids):
        return []
    is_judgments = all(column.side == "model" for column in columns)
    key_headers = _get_source_headers(fields, columns)
    candidates = _find_candidates(table, fields, columns, roles)
    if len(set(output_ids)) == len(output_ids):
        return []
    # Different texts are different outputs, even if no rater has scored both.
    ids: RowKeys = [(output_id or index,) for index, output_id in enumerate(output_ids)]
    texts = [h for h in _get_headers(fields, TEXT_FIELDS) if _count_splits(ids, table.get_names(h), skip_blank=True)]
    if texts and "output_id" in fields and not is_long_format(fields):
        return []  # reported as a duplicate id, together with the problems in the cells
    keys = ids if texts else _extend_keys(table, ids, key_headers)
    score_headers = {column.header for column in columns}
    headers = _select_key_columns(table, keys, _exclude_timestamps(candidates), score_headers, fields)
    if not headers:
        keys = _extend_keys(table, ids, [h for h in key_headers if h != fields.get("rater")])
        unused = [header for header in candidates if header not in fields.values()]
        headers = [h for h in unused if _is_second_key(table, keys, h, fields, h in score_headers)][:1]
    if not headers:
        return []
    message = f"rows with the same id differ in {format_value_list(headers)}, so they may be different outputs"
    advice = _build_advice(table, fields, headers, is_judgments)
    return [Problem(f"{message}. {advice}", table.name, _find_first_split_line(table, keys, headers), headers[0])]


def _is_second_key(table: Table, keys: RowKeys, header: str, fields: Mapping[str, str], is_score: bool) -> bool:
    """Return whether `header` looks like a part of the id, even if each of its values has different raters."""
    values = table.get_names(header)
    if 2 * table.count_distinct(header) > len(values) or not _count_splits(keys, values, skip_blank=True):
        return False
    words = set(split_header_words(header)) - ID_SUFFIXES
    is_part = bool(words) and words <= _PART_WORDS
    if is_part and not is_score:
        return True
    # A key has the same values for nearly every id. A rater's attribute does too, but is constant for each rater.
    values_by_key = defaultdict(set)
    for key, value in zip(keys, values, strict=True):
        values_by_key[key].add(value)
    [(value_set, id_count)] = Counter(map(frozenset, values_by_key.values())).most_common(1)
    is_crossed = len(value_set - {""}) > 1 and id_count >= max(_MIN_CROSSED_ID_COUNT, 0.9 * len(values_by_key))
    if not is_crossed or is_part or "rater" not in fields:
        return is_crossed
    # With many raters, a criterion also takes every value for every id, but in varying proportions.
    is_balanced = len(set(Counter(zip(keys, values, strict=True)).values())) == 1
    return is_balanced and _count_splits(_zip_columns(table, [fields["rater"]]), values) > 0


def suggest_id_columns(
    table: Table, fields: Mapping[str, str], columns: Sequence[ScoreColumn], roles: Container[str]
) -> str:
    """Suggest the columns that identify the outputs of a table in which no id or text was recognised."""
    candidates = _exclude_timestamps(_find_candidates(table, fields, columns, roles))
    score_headers = {column.header for column in columns}
    headers = [
        header
        for header in candidates
        if header not in score_headers
        and (header not in fields.values() or header == fields.get("input"))
        and any(table.columns[header])
        and not isinstance(table.columns[header][0], list | dict)
    ]
    if not headers:
        return "Add a column named output_id or output"
    sources = _zip_columns(table, _get_source_headers(fields, columns)) or [()] * len(table.lines)
    source_count = len(set(sources))

    def rank_column(header: str) -> tuple[bool, int, int]:
        """Prefer a value that recurs once for each rater to a row number."""
        values = table.get_distinct_names(header)
        return len(values) < len(sources) <= len(values) * source_count, len(values), max(map(len, values))

    header = max(headers, key=rank_column)
    keys = _extend_keys(table, sources, [header])
    if columns and (others := _select_key_columns(table, keys, candidates, score_headers, fields)):
        options = format_column_options(dict.fromkeys([header, *others], "output_id"))
        return f"Say which columns form the id ({options}), or which holds the texts (--column HEADER=output)"
    if not _can_be_id_part(table, header) or any(" " in value for value in table.get_distinct_names(header)):
        options = format_column_options({header: "output"})
        return f"Say which holds the texts ({options}), or the ids (--column HEADER=output_id)"
    options = format_column_options({header: "output_id"})
    return f"Say which holds the ids ({options}), or the texts (--column HEADER=output)"


def _get_source_headers(fields: Mapping[str, str], columns: Sequence[ScoreColumn]) -> list[str]:
    """Return the headers that distinguish several scores of one output."""
    is_judgments = all(column.side == "model" for column in columns)
    return _get_headers(fields, [*_SOURCE_FIELDS, *(["sample"] if is_judgments else [])])


def _find_candidates(
    table: Table, fields: Mapping[str, str], columns: Sequence[ScoreColumn], roles: Container[str]
) -> list[str]:
    """Return the headers that could be part of an output's id."""
    excluded = {*_get_source_headers(fields, columns), *_get_headers(fields, _NON_KEY_FIELDS), *DERIVED_COLUMNS}
    excluded |= {column.header for column in columns if not column.has_bare_header}
    return [
        header
        for header in table.columns
        if header not in excluded
        and (header not in roles or header in _get_headers(fields, ["system", "sample", *TEXT_FIELDS]))
        and NOTE_WORDS.isdisjoint(split_header_words(header))
    ]


def _exclude_timestamps(headers: list[str]) -> list[str]:
    """A timestamp separates a label from its correction, so it is not evidence of a different output."""
    return [header for header in headers if _TIME_WORDS.isdisjoint(split_header_words(header))]


def _select_key_columns(
    table: Table, keys: RowKeys, candidates: list[str], score_headers: set[str], fields: Mapping[str, str]
) -> list[str]:
    """Greedily select the columns that separate rows with equal `keys`."""
    selected: list[str] = []
    while repeat_count := len(keys) - len(set(keys)):
        ranks = {}
        for header in candidates:
            values = table.get_names(header)
            split_count = _count_splits(keys, values, skip_blank=header in fields.values())
            if header in score_headers and split_count < max(repeat_count, _MIN_SCORE_SPLIT_COUNT):
                continue
            if split_count:
                # A row number separates every row, so it is the last choice.
                is_recurring = table.count_distinct(header) < len(keys)
                ranks[header] = (is_recurring, _can_be_id_part(table, header), split_count, header not in score_headers)
        if not ranks:
            break
        header = max(ranks, key=ranks.__getitem__)
        if selected and not ranks[header][0]:
            break
        selected.append(header)
        keys = _extend_keys(table, keys, [header])
    return selected


def _build_advice(table: Table, fields: Mapping[str, str], headers: list[str], is_judgments: bool) -> str:
    id_column = get_id_header(fields)
    id_parts = [id_column] if id_column in table.columns else (id_column or "").split(" + ")
    own_ids = [header for header in id_parts if header in table.columns]
    parts = [*own_ids, *_get_headers(fields, ["system"]), *headers]
    if not own_ids:
        # The id was derived from these texts. Keep those that the other parts do not determine.
        texts = _get_headers(fields, ["input", *TEXT_FIELDS])
        keys, is_id_sized = _zip_columns(table, parts), _can_be_id_part(table, headers[0])
        parts += [header for header in texts if not is_id_sized or _count_splits(keys, table.get_names(header))]
    options = format_column_options(dict.fromkeys(parts, "output_id"))
    sentences = [f"If the outputs differ, use these columns as the id ({options})"]
    if len(headers) == 1 and headers[0] not in fields.values():
        source = "judge" if is_judgments else "rater"
        if source not in fields:
            sentence = f"If it names the {source}, say so ({format_column_options({headers[0]: source})})"
            sentences.insert(0 if is_person_header(headers[0]) else 1, sentence)
        if is_judgments:
            options = format_column_options({headers[0]: "sample"})
            sentences.append(f"If it numbers a judge's repeats, say so ({options})")
    sentences.append(f"If not, ignore the difference ({format_column_options(dict.fromkeys(headers, 'ignore'))})")
    return ". ".join(sentences)


def _find_first_split_line(table: Table, keys: RowKeys, headers: list[str]) -> int | None:
    first_values: dict[object, object] = {}
    rows = zip(table.lines, keys, _zip_columns(table, headers), strict=True)
    return next((line for line, key, value in rows if first_values.setdefault(key, value) != value), None)


def _count_splits(keys: RowKeys, values: Sequence[object], skip_blank: bool = False) -> int:
    """Return how many more distinct rows there are when `values` is added to `keys`."""
    pairs = {pair for pair in zip(keys, values, strict=True) if pair[1] or not skip_blank}
    return len(pairs) - len({key for key, _ in pairs})


def _can_be_id_part(table: Table, header: str) -> bool:
    return max(map(len, table.get_distinct_names(header))) <= MAX_NAME_CHARS // 2


def _get_headers(fields: Mapping[str, str], names: Iterable[str]) -> list[str]:
    return [fields[name] for name in names if name in fields]


def _zip_columns(table: Table, headers: list[str]) -> RowKeys:
    return list(zip(*map(table.get_names, headers), strict=True))


def _extend_keys(table: Table, keys: RowKeys, headers: list[str]) -> RowKeys:
    return list(zip(keys, *map(table.get_names, headers), strict=True))
