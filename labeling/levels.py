"""Convert between a criterion's level names and stored scores."""

from typing import NamedTuple

from evalcore.errors import InputError, Problem
from evalcore.rubric_spec import CriterionSpec
from labeling.models import LabelState

_PAIRWISE_TITLES = {1.0: "A", 0.5: "Tie", 0.0: "B"}


class LevelChoice(NamedTuple):
    key: str  # keyboard shortcut
    value: str
    title: str
    description: str


def build_level_choices(criterion: CriterionSpec) -> list[LevelChoice]:
    """Return the levels with their shortcuts: their names if all are integers, otherwise 1-based indexes."""
    levels = [(level, level.value) for level in criterion.levels]
    if criterion.scale.is_pairwise:
        # Match the left-to-right order of the outputs.
        sides = sorted(zip(criterion.points, criterion.levels, strict=True), key=lambda side: -side[0])
        levels = [(level, _PAIRWISE_TITLES[point]) for point, level in sides]
    is_numbered = all(name.isascii() and name.isdigit() for name in criterion.names)
    return [
        LevelChoice(level.value if is_numbered else str(number), level.value, title, level.description)
        for number, (level, title) in enumerate(levels, 1)
    ]


def convert_level_to_score(
    criterion: CriterionSpec, level: str | None, field: str, swapped: bool = False
) -> float | None:
    """Return the score of `level`, or None for "not applicable". A preference is stored in unswapped order."""
    if level is None:
        return None
    score = criterion.get_level_score(level)
    if score is None:
        raise InputError(Problem(f"{level!r} is not on the scale {', '.join(criterion.names)}", field=field))
    return 1 - score if swapped else score


def convert_score_to_level(criterion: CriterionSpec, score: float | None, swapped: bool = False) -> str | None:
    return None if score is None else criterion.get_level_name(1 - score if swapped else score)


def get_label_state(score: float | None) -> LabelState:
    return LabelState.NOT_APPLICABLE if score is None else LabelState.SCORED
