"""Distinguish rater columns from counts and flags whose values happen to fit the scale.

The headers `Anna` and `retries` cannot be told apart, but two raters of one criterion use the same levels and
correlate. A column that correlates with no other needs an explicit role.
"""

import math
from contextlib import suppress
from itertools import chain, islice
from statistics import StatisticsError, correlation, fmean

from evalcore.errors import Problem
from evalcore.formats.score_sheets.column_roles import ScoreColumn
from evalcore.formats.score_sheets.header_keywords import infer_header_side
from evalcore.formats.score_sheets.levels import LevelParser, LevelParsers
from evalcore.tabular.cells import parse_boolean, parse_number
from evalcore.tabular.problems import format_column_options
from evalcore.tabular.table import Table

type ValuesByRow = dict[int, float]

_MIN_ROW_COUNT, _MAX_ROW_COUNT = 5, 2000
_MIN_REPEAT_COUNT = 8
# Either threshold suffices: many rows reveal a weak correlation, and few rows only a strong one.
_MIN_CORRELATION, _MIN_Z_SCORE = 0.6, 2.5


def find_uncorrelated_rater_columns(table: Table, columns: list[ScoreColumn], parsers: LevelParsers) -> list[str]:
    """Return inferred rater columns that correlate with no other rater. Skip tables under `_MIN_ROW_COUNT` rows."""
    uncorrelated = []
    for criterion in dict.fromkeys(column.criterion for column in columns if column.is_inferred_rater):
        comparable = [c for c in columns if c.criterion == criterion or not (criterion and c.criterion)]
        if len(comparable) > 1 and len(table.lines) >= _MIN_ROW_COUNT:
            criterion_parsers = [parsers[criterion]] if criterion in parsers else list(parsers.values())
            uncorrelated += _find_uncorrelated_headers(
                {column: _read_numeric_values(table, column.header, criterion_parsers) for column in comparable}
            )
    return list(dict.fromkeys(uncorrelated))


def find_attribute_columns(
    table: Table, columns: list[ScoreColumn], output_ids: list[str], raters: list[str]
) -> list[Problem]:
    """Return a problem for each inferred criterion whose numbers depend only on the output or only on the rater."""

    def find_determinant(header: str) -> str | None:
        values = table.get_names(header)
        for name, keys in (("rater", raters), ("output", output_ids)):
            pairs = [(key, value) for key, value in zip(keys, values, strict=True) if key and value]
            key_count = len({key for key, _ in pairs})
            if len(set(pairs)) == key_count and len(pairs) - key_count >= _MIN_REPEAT_COUNT:
                return name
        return None

    # A binary criterion on which every output passes is also constant, and is not reported.
    numeric = [
        column.header
        for column in columns
        if column.has_bare_header
        and table.get_distinct_names(column.header) - {""} not in ({"0"}, {"1"})
        and all(parse_number(value) is not None for value in table.get_distinct_names(column.header) if value)
    ]
    determinants = {header: name for header in numeric if (name := find_determinant(header))}
    if len(determinants) == len(columns):
        return []
    return [
        table.build_header_problem(
            f"has one value for each {name}, so it may describe the {name} and hold no scores; say which "
            f"({format_column_options({header: 'ignore'})} or =human)",
            header,
        )
        for header, name in determinants.items()
    ]


def _find_uncorrelated_headers(values: dict[ScoreColumn, ValuesByRow]) -> list[str]:
    """Cluster the columns by correlation, and return inferred raters outside the confirmed and the largest cluster."""
    confirmed = [column for column in values if column.side != "model" and not column.is_inferred_rater]
    groups = [confirmed]
    for column in (column for column in values if column not in confirmed):
        linked = [group for group in groups if any(_are_correlated(values[column], values[c]) for c in group)]
        groups = [group for group in groups if group not in linked] + [[column, *chain(*linked)]]
    main_group = max(groups, key=lambda group: (sum(c.side != "model" for c in group), len(group)))
    supported = [c for g in groups if len(g) > 1 and (g is main_group or set(g) & set(confirmed)) for c in g]
    unsupported = [
        column for column in values if column.is_inferred_rater and values[column] and column not in supported
    ]
    # If no two raters agree, there is no evidence against a header such as `rater_anna`.
    do_raters_agree = sum(column.side != "model" for column in main_group) > 1
    return [column.header for column in unsupported if do_raters_agree or not infer_header_side(column.header)]


def _are_correlated(one: ValuesByRow, other: ValuesByRow) -> bool:
    rows = one.keys() & other.keys()
    first, second = [one[row] for row in rows], [other[row] for row in rows]
    with suppress(StatisticsError):  # a constant column
        coefficient = correlation(first, second)
        low, high = sorted(fmean(map(abs, each)) for each in (first, second))
        has_similar_magnitude = high <= 2 * low + 1
        return has_similar_magnitude and coefficient >= min(_MIN_CORRELATION, _MIN_Z_SCORE / math.sqrt(len(rows)))
    return False


def _read_numeric_values(table: Table, header: str, parsers: list[LevelParser]) -> ValuesByRow:
    def parse_value(text: str) -> float | None:
        scores = (parser.parse_cell(text, between_levels=True).score for parser in parsers)
        candidates = (*scores, parse_number(text), parse_boolean(text), {"fail": 0, "pass": 1}.get(text.casefold()))
        return next((float(each) for each in candidates if each is not None), None)

    texts = table.get_names(header)
    numbers = {text: parse_value(text) for text in table.get_distinct_names(header)}
    indexed_numbers = ((row, number) for row, text in enumerate(texts) if (number := numbers[text]) is not None)
    return dict(islice(indexed_numbers, _MAX_ROW_COUNT))
