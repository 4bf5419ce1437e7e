"""Infer the side (human, model or final) and the criterion of score columns whose headers are ambiguous."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from evalcore.formats.score_sheets.header_keywords import (
    QUALITY_WORDS,
    SCORE_WORDS,
    SUMMARY_WORDS,
    extract_source_name,
    infer_header_side,
    infer_side,
)
from evalcore.tabular.headers import normalize_header, split_header_words

# A file is read for labels, for judgments, or for both.
type ExpectedSide = Literal["human", "model", "both"]
SOURCE_FIELDS = {"human": "rater", "model": "judge"}
_REPEAT_WORDS = ("run", "try", "trial", "attempt", "mini")


@dataclass(frozen=True, slots=True)
class ScoreColumn:
    """A column of scores. A blank `criterion` or `source` comes from each row, or else from the layout."""

    header: str
    side: str
    criterion: str = ""
    source: str = ""
    note: str | None = None
    has_bare_header: bool = False  # the header names neither a side nor a criterion
    is_inferred_rater: bool = False  # read as a rater, although the header is ambiguous

    @property
    def topic(self) -> tuple[str, ...]:
        """The words of the header that name neither a side nor a repeat."""
        words = (word for word in split_header_words(self.source) if len(word) > 1 and not word.isdecimal())
        return tuple(word for word in words if not infer_side([word]) and word not in _REPEAT_WORDS)

    @property
    def names_quality(self) -> bool:
        return not QUALITY_WORDS.isdisjoint(self.topic)

    def has_topic(self, topic: tuple[str, ...]) -> bool:
        """Return whether the header is `topic`, or `topic` with a rater's name as in `Tone - Anna`."""
        words, length = self.topic, len(topic)
        return words == topic or (not self.side and topic in (words[:length], words[-length:]))


def infer_criteria(columns: list[ScoreColumn], fields: Mapping[str, str]) -> list[ScoreColumn]:
    """Infer criteria without a rubric, from the words that headers such as `human_tone` and `judge_tone` share."""
    if "criterion" in fields:
        return columns
    topics = sorted({column.topic for column in columns if column.side} - {()}, key=len, reverse=True)
    shared = [topic for topic in topics if sum(column.has_topic(topic) for column in columns) > 1]
    inferred = []
    for column in columns:
        qualities = tuple(word for word in column.topic if column.side and word in QUALITY_WORDS)
        if topic := next(filter(column.has_topic, shared), qualities if len(qualities) == 1 else ()):
            source = extract_source_name(column.source, topic)
            column = replace(column, criterion="_".join(topic), source=source)
        inferred.append(column)
    return inferred


def exclude_other_criteria(columns: list[ScoreColumn]) -> list[ScoreColumn]:
    """Drop the columns of criteria outside the rubric, so that `human_toxic` or `clarity` is not read as a rater."""
    sides_with_criteria = {column.side for column in columns if column.criterion and column.side}

    def is_other_criterion(column: ScoreColumn) -> bool:
        is_paired = (other.side != column.side and other.topic == column.topic for other in columns)
        if column.side in sides_with_criteria and column.topic and any(is_paired):
            return True
        return column.names_quality and any(c.side == column.side and not c.names_quality for c in columns)

    return [column for column in columns if column.criterion or not is_other_criterion(column)]


def exclude_summary_columns(columns: list[ScoreColumn]) -> list[ScoreColumn]:
    """Drop aggregate columns such as the raters' average, unless their side has no other column."""
    plain = [column for column in columns if SUMMARY_WORDS.isdisjoint(split_header_words(column.source))]
    covered = {column.side == "model" for column in plain}
    return [column for column in columns if column in plain or (column.side == "model") not in covered]


def assign_sides(
    columns: list[ScoreColumn],
    explicit_columns: list[ScoreColumn],
    fields: Mapping[str, str],
    criterion_count: int,
    expected_side: ExpectedSide,
) -> list[ScoreColumn]:
    """Assign the `columns` without a side to a side that has no column, least ambiguous first."""

    def assign_side(column: ScoreColumn, side: str) -> ScoreColumn:
        """A bare header becomes the criterion, unless that is known or the other side has the same columns."""
        has_score_word = not SCORE_WORDS.isdisjoint(split_header_words(column.header))
        is_descriptive = column.criterion or column.names_quality or has_score_word
        is_bare = not is_descriptive and not (side == "model" and "judge" in fields)
        column = replace(column, side=side, has_bare_header=is_bare)
        is_criterion_known = criterion_count or "criterion" in fields or used_sides
        if column.criterion or (is_criterion_known and SOURCE_FIELDS[side] not in fields):
            return replace(column, is_inferred_rater=side == "human" or (is_bare and "rater" in fields))
        return replace(column, criterion=column.source, source="")

    if "criterion" not in fields and criterion_count > 1:
        columns = [column for column in columns if column.criterion or column.side or not column.source]
    # `rater_age` has the form of `rater_anna`.
    assigned = [replace(c, is_inferred_rater=c.side == "human" and bool(c.topic)) for c in columns if c.side]
    anonymous = [column for column in columns if not column.side and not column.source]
    unknown = [column for column in columns if not column.side and column.source]
    used_sides = {column.side for column in explicit_columns + assigned}
    source_sides = [side for side, name in SOURCE_FIELDS.items() if name in fields]
    if anonymous and len(source_sides) == 1 and source_sides[0] not in used_sides:
        assigned += [replace(column, side=source_sides[0]) for column in anonymous]
        used_sides, anonymous = used_sides | {source_sides[0]}, []
    explicit_human = [column for column in explicit_columns if column.side == "human"]
    is_criterion = (normalize_header(c.criterion) == normalize_header(c.header) for c in explicit_human)
    if "rater" in fields and "criterion" not in fields and not criterion_count and any(is_criterion):
        # An explicit role for one criterion's column must not drop the others.
        assigned += [assign_side(column, "human") for column in unknown]
        unknown = []
    sides = ["human", "model"] if expected_side == "both" else [expected_side]
    if expected_side == "both" and source_sides and not used_sides:
        sides = source_sides
    for side in (side for side in sides if side not in used_sides):
        if side == "model" and expected_side == "both" and not source_sides:
            # The remaining column may be the raters' final label, which as a judge would inflate agreement.
            anonymous, unknown = [c for c in anonymous if normalize_header(c.header) != "label"], []
        if anonymous:
            assigned += [replace(column, side=side) for column in anonymous]
            anonymous = []
        else:
            if len(unknown) > 1 and any(column.names_quality for column in unknown):
                unknown = [replace(column, criterion=column.source, source="") for column in unknown]
            assigned += [assign_side(column, side) for column in unknown]
            unknown = []
    has_other_raters = "rater" in fields or any(column.side == "human" for column in assigned)
    if not has_other_raters and any(not infer_header_side(c.header) for c in explicit_human):
        # An explicit role for one rater's column must not drop the others.
        assigned += [assign_side(column, "human") for column in unknown if not column.names_quality]
    order = [column.header for column in columns]
    return sorted(assigned, key=lambda column: order.index(column.header))
