"""Read judgments from a score sheet. A blank or off-scale score becomes a judge error."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import compress
from operator import itemgetter

lazy import numpy as np

from evalcore.errors import InputError, Problem
from evalcore.formats.score_sheets.cells import ScoreCells, ScoreSheet, extract_score_cells
from evalcore.formats.score_sheets.column_roles import ScoreColumn
from evalcore.formats.score_sheets.detail_columns import (
    read_flags,
    read_orders,
    read_sample_numbers,
    read_tuning_statuses,
)
from evalcore.formats.score_sheets.levels import BLANK, LevelParser, LevelParsers
from evalcore.formats.score_sheets.rows import (
    FAILED,
    NOT_APPLICABLE,
    OFF_SCALE,
    SCORED,
    UNREADABLE,
    JudgmentRows,
    ParsedScores,
    select_by_index,
)
from evalcore.formats.score_sheets.rubric_inference import INFERRED_SUFFIX, describe_scale, is_plausible_level
from evalcore.tabular.cells import parse_boolean, parse_error_cell, parse_number
from evalcore.tabular.headers import is_export
from evalcore.tabular.layout import INFERRED_SCALE
from evalcore.tabular.problems import format_value_list, quote_value


def add_judgments(scores: ParsedScores, sheet: ScoreSheet, parsers: LevelParsers) -> None:
    columns = [
        _read_judgment_column(sheet, column, parsers) for column in sheet.score_columns if column.side == "model"
    ]
    if scores.rubric.name.endswith(INFERRED_SUFFIX) and not is_export(sheet.table.columns):
        model_columns = [column for column in sheet.score_columns if column.side == "model"]
        for column, column_rows in zip(model_columns, columns, strict=True):
            _check_inferred_scale(sheet, column, column_rows, parsers)
    rows = scores.judgments = _deduplicate_judgments(JudgmentRows.from_parts(columns), sheet)
    counts = Counter(compress(rows.judge, rows.error))
    for judge, count in counts.most_common(3):
        first = next(rows[index] for index in compress(range(len(rows)), rows.error) if rows.judge[index] == judge)
        location = f"line {first.line}" if first.line else quote_value(first.output_id)
        example = f"the first, at {location}: {first.error[:200].rstrip('.')}"
        sheet.table.notices.append(f"Judge errors from {quote_value(judge)}: {count:,}; {example}.")
    if len(counts) > 3:
        sheet.table.notices.append(f"{len(counts) - 3} more judges have errors.")


def _read_judgment_column(sheet: ScoreSheet, column: ScoreColumn, parsers: LevelParsers) -> JudgmentRows:
    @cache
    def parse_outcome(criterion: str, text: str) -> tuple[str, float | None, str]:
        state, score = parsers[criterion].parse_cell(text, between_levels=True)
        if state == BLANK:
            return UNREADABLE, None, "no score was given"
        return state, score, parsers[criterion].describe_off_scale(text) if state == OFF_SCALE else ""

    cells = extract_score_cells(sheet, column, parsers)
    outcomes = list(map(parse_outcome, cells.criteria, cells.texts, strict=False))
    if "error" in sheet.plan.fields:
        _apply_errors(outcomes, cells, sheet)
    blank = [""] * len(sheet.output_ids)
    reasons = [text or "" for text in sheet.table.get_texts(column.note)] if column.note else blank
    has_pairs = any(parser.criterion.scale.is_pairwise for parser in parsers.values())
    rows = JudgmentRows(
        line=select_by_index(sheet.table.lines, cells.row_indexes),
        output_id=select_by_index(sheet.output_ids, cells.row_indexes),
        criterion=cells.criteria,
        judge=cells.sources,
        state=list(map(itemgetter(0), outcomes)),
        score=list(map(itemgetter(1), outcomes)),
        error=list(map(itemgetter(2), outcomes)),
        sample=select_by_index(read_sample_numbers(sheet), cells.row_indexes),
        order=select_by_index(read_orders(sheet) if has_pairs else blank, cells.row_indexes),
        reason=select_by_index(reasons, cells.row_indexes),
        simulated=select_by_index(read_flags(sheet, "simulated", False), cells.row_indexes),
        tuning_status=select_by_index(read_tuning_statuses(sheet, column.header), cells.row_indexes),
    )
    for (criterion, _), lines in _find_off_scale_texts(rows, cells).items():
        if _is_another_scale(lines, parser := parsers[criterion]):
            texts, levels = format_value_list(lines), format_value_list(parser.criterion.names)
            message = f"{texts} cannot be matched to {levels} unambiguously; map each to a level (--map VALUE=LEVEL)"
            sheet.problems.add(message, min(lines.values()), column.header)
    return rows


def _check_inferred_scale(sheet: ScoreSheet, column: ScoreColumn, rows: JudgmentRows, parsers: LevelParsers) -> None:
    """Report values that only an inferred scale excludes. As judge errors, they would hide the largest misses."""
    if OFF_SCALE not in rows.state or sheet.layout.scale == INFERRED_SCALE:
        return
    lines_by_criterion: dict[str, dict[str, int]] = defaultdict(dict)
    cells = extract_score_cells(sheet, column, parsers)
    for key, text, state, line in zip(rows.criterion, cells.texts, rows.state, rows.line, strict=True):
        if state == OFF_SCALE:
            lines_by_criterion[key].setdefault(text, line)
    for key, lines in lines_by_criterion.items():
        criterion = parsers[key].criterion
        texts = [text for text in lines if is_plausible_level(text, criterion)]
        is_numeric = parse_number(criterion.names[0]) is not None
        if not texts or (is_numeric and sheet.layout.scale_range):
            continue
        numbers = [number for text in (*texts, *criterion.names) if (number := parse_number(text)) is not None]
        low, high = math.floor(min(numbers, default=0)), math.ceil(max(numbers, default=0))
        advice = f"the range (--scale {low}..{high})" if is_numeric and high - low <= 100 else "a rubric"
        if is_numeric and any(parse_number(text) is None for text in texts):
            advice = "each one's level (--map VALUE=LEVEL)"
        message = (
            f"the judge gave {format_value_list(texts, 5)}, outside the inferred scale ({describe_scale(criterion)}). "
            f"If those are scores, give {advice}. If they are judge errors, say so (--scale {INFERRED_SCALE})"
        )
        sheet.problems.add(message, lines[texts[0]], column.header)


def _apply_errors(outcomes: list[tuple[str, float | None, str]], cells: ScoreCells, sheet: ScoreSheet) -> None:
    """Override `outcomes` in the rows that have a recorded error, even if they also have a score."""
    table, header = sheet.table, sheet.plan.fields["error"]
    errors, states = table.get_texts(header), sheet.get_field_values("state")
    # In a combined sheet, raters often use an `error` column to describe the output's mistake.
    is_ambiguous = (
        "human" in sheet.sides
        and "judge" not in sheet.plan.fields
        and "error" not in sheet.layout.columns.values()
        and not is_export(table.columns)
    )
    for outcome_index, index in enumerate(cells.row_indexes):
        if errors[index] and (error := parse_error_cell(errors[index])):
            if is_ambiguous and outcomes[outcome_index][0] == SCORED:
                message = "is set in a row with a judge's score; specify whether it is a judge error or a rater's note"
                advice = "(--column HEADER=error, or =note)"
                raise InputError(Problem(f"{message} {advice}", table.name, table.lines[index], header))
            outcomes[outcome_index] = _parse_error_state(states[index]), None, error


def _find_off_scale_texts(rows: JudgmentRows, cells: ScoreCells) -> dict[tuple[str, str], dict[str, int]]:
    """Return the off-scale texts and their first lines, for each (criterion, judge) with no valid score."""
    off_scale: dict[tuple[str, str], dict[str, int]] = {}
    for index in compress(range(len(rows)), rows.error) if any(rows.error) else ():
        if rows.state[index] == OFF_SCALE and cells.texts[index]:
            lines = off_scale.setdefault((rows.criterion[index], rows.judge[index]), {})
            lines.setdefault(cells.texts[index], rows.line[index])
    states = set(zip(rows.criterion, rows.judge, rows.state, strict=True)) if off_scale else set()
    return {key: lines for key, lines in off_scale.items() if (*key, SCORED) not in states}


def _parse_error_state(state: str) -> str:
    """Return `state` if it is an error code from an export, such as `refused` or `cut_off`, or else `FAILED`."""
    is_cause = state.isidentifier() and len(state) <= 20 and state not in (SCORED, NOT_APPLICABLE)
    return state if is_cause else FAILED


def _is_another_scale(texts: Mapping[str, int], parser: LevelParser) -> bool:
    """Return whether all `texts` are booleans, which need a level mapping and are not judge errors."""
    is_numeric = parse_number(parser.criterion.names[0]) is not None
    return all(
        parse_boolean(text) is not None and not (is_numeric and parse_number(text) is not None) for text in texts
    )


def _iter_judgment_keys(rows: JudgmentRows) -> Iterator[tuple[object, ...]]:
    return zip(rows.output_id, rows.criterion, rows.judge, rows.sample, rows.order, strict=True)


def _has_hash_collision(rows: JudgmentRows) -> bool:
    """Return whether `rows` may have duplicates. Sorted hashes need a tenth of the memory of a set."""
    hashes = np.sort(np.fromiter(map(hash, _iter_judgment_keys(rows)), np.int64, len(rows)))
    return bool((hashes[1:] == hashes[:-1]).any())


def _deduplicate_judgments(rows: JudgmentRows, sheet: ScoreSheet) -> JudgmentRows:
    """Drop identical duplicates, which a sheet with a row for each rater has, and report conflicting ones."""
    if not _has_hash_collision(rows):
        return rows
    index_by_key: dict[tuple[object, ...], int] = {}
    repeats_by_rater = "rater" in sheet.plan.fields
    for index, key in enumerate(_iter_judgment_keys(rows)):
        if (earlier := index_by_key.setdefault(key, index)) == index:
            continue
        first, row = rows[earlier], rows[index]
        if (first.state, first.score) == (row.state, row.score):
            continue
        if repeats_by_rater and UNREADABLE in (first.state, row.state):
            index_by_key[key] = index if first.state == UNREADABLE else earlier
        else:
            message = f"duplicate: {quote_value(row.judge)} scored {quote_value(row.output_id)} on line {first.line}"
            sheet.problems.add(f"{message} too; number repeats in a column named sample", row.line, "sample")
    if len(index_by_key) < len(rows) and not repeats_by_rater:
        sheet.table.notices.append(f"{len(rows) - len(index_by_key):,} judgments were repeated, and count once.")
    return rows.select_rows(sorted(index_by_key.values()))
