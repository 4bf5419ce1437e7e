"""Read labels from a score sheet. An off-scale label fails the import."""

from functools import cache

from evalcore.formats.score_sheets.cells import ScoreSheet, extract_score_cells
from evalcore.formats.score_sheets.detail_columns import read_flags, read_inclusions, read_orders, read_timestamps
from evalcore.formats.score_sheets.levels import BLANK, LevelParser, LevelParsers
from evalcore.formats.score_sheets.rows import OFF_SCALE, LabelRow, ParsedScores
from evalcore.tabular.problems import quote_value


def add_labels(scores: ParsedScores, sheet: ScoreSheet, parsers: LevelParsers) -> None:
    table, parse_cell = sheet.table, cache(LevelParser.parse_cell)
    # Only pairwise criteria have an order. In other sheets, an `order` column means something else.
    has_pairs = any(parser.criterion.scale.is_pairwise for parser in parsers.values())
    swapped = [order == "ba" for order in read_orders(sheet)] if has_pairs else [False] * len(table.lines)
    blind, simulated = read_flags(sheet, "blind", True), read_flags(sheet, "simulated", False)
    timestamps, is_ruling = read_timestamps(sheet), read_flags(sheet, "ruling", False)
    for column in sheet.score_columns:
        if column.side == "model":
            continue
        notes = table.get_texts(column.note)
        for index, criterion, rater, text in zip(*extract_score_cells(sheet, column, parsers), strict=True):
            state, score = parse_cell(parser := parsers[criterion], text)
            if state == OFF_SCALE:
                message = f"{parser.describe_off_scale(text)}; {parser.suggest_mapping(text)}"
                sheet.problems.add(message, table.lines[index], column.header)
            elif state != BLANK:
                key = table.lines[index], sheet.output_ids[index], criterion, rater
                flags = blind[index], simulated[index], swapped[index]
                row = LabelRow(*key, state, score, notes[index] or "", *flags, timestamps[index])
                (scores.rulings if column.side == "final" or is_ruling[index] else scores.labels).append(row)
    if not any(column.side == "human" for column in sheet.score_columns):
        # With no rater column, the final labels are the only human labels.
        scores.labels, scores.rulings = scores.rulings, []
    if repeat_count := len(scores.labels) - len({(*row[1:4], row.blind) for row in scores.labels}):
        if "rater" not in sheet.plan.fields and not sheet.layout.rater:
            _reject_anonymous_conflicts(scores.labels, sheet)
        table.notices.append(f"{repeat_count:,} labels repeat a rater, output and criterion; the last one counts.")
    scores.inclusions = read_inclusions(sheet)


def _reject_anonymous_conflicts(labels: list[LabelRow], sheet: ScoreSheet) -> None:
    """Report conflicting labels with no rater name: the second may be a correction or another rater's."""
    first_rows: dict[tuple[object, ...], LabelRow] = {}
    for row in labels:
        first = first_rows.setdefault(row[1:4], row)
        if (first.state, first.score) != (row.state, row.score):
            advice = "say which column names the rater (--column HEADER=rater), or name the only one (--rater)"
            message = f"the output {quote_value(row.output_id)} has another score on line {first.line}; {advice}"
            return sheet.problems.add(message, row.line, "rater")
