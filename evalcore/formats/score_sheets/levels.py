"""Match a cell to a level of one criterion."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

from evalcore.errors import InputError
from evalcore.formats.score_sheets.header_keywords import is_defect_criterion
from evalcore.formats.score_sheets.rows import NOT_APPLICABLE, OFF_SCALE, SCORED
from evalcore.rubric_spec import CriterionSpec, normalize_name
from evalcore.tabular.cells import parse_boolean, parse_number, to_cell_name
from evalcore.tabular.problems import format_value_list, quote_value

BLANK = "blank"
NOT_APPLICABLE_WORDS = frozenset({"n/a", "na", "n.a.", "#n/a", "not applicable", "not_applicable"})


class ParsedLevel(NamedTuple):
    state: str
    score: float | None = None


def normalize_level(text: str) -> str:
    """Return a key that ignores case, spacing and number format (`3`, `3.0`, `3,0`)."""
    return normalize_name(to_cell_name(text)) if (number := parse_number(text.strip())) is None else repr(number + 0.0)


def get_criterion_mapping(criterion_id: str, levels: Mapping[str, str]) -> dict[str, str]:
    """Return the entries of `levels` that apply to `criterion_id`. `CRITERION:VALUE` overrides `VALUE`."""
    prefix = normalize_name(criterion_id) + ":"
    specific = {
        normalize_level(normalize_name(k).removeprefix(prefix)): v
        for k, v in levels.items()
        if normalize_name(k).startswith(prefix)
    }
    return {normalize_level(value): level for value, level in levels.items()} | specific


class LevelParser:
    """Match by level name, then by the user's mapping, then by the defaults that cannot invert the scale."""

    def __init__(self, criterion: CriterionSpec, levels: Mapping[str, str]) -> None:
        self.criterion = criterion
        self.applied_mappings: dict[str, str] = {}
        self._scores = dict(zip(map(normalize_level, criterion.names), criterion.points, strict=True))
        self._mapping = get_criterion_mapping(criterion.id, levels)
        self._maps_yes_to_pass = self._scores.keys() == {"pass", "fail"} and not is_defect_criterion(criterion.id)

    def parse_cell(self, text: str, between_levels: bool = False) -> ParsedLevel:
        if not text:
            return ParsedLevel(BLANK)
        key = normalize_level(text)
        if (exact := self.criterion.get_level_score(text)) is not None or key in self._scores:
            return ParsedLevel(SCORED, self._scores[key] if exact is None else exact)
        if key in self._mapping and (value := self._parse_level_name(self._mapping[key])):
            self.applied_mappings.setdefault(text, self._mapping[key])
            return value
        if key in NOT_APPLICABLE_WORDS:
            return ParsedLevel(NOT_APPLICABLE)
        if self._maps_yes_to_pass and (boolean := parse_boolean(text)) is not None:
            return ParsedLevel(
                SCORED, self._scores[self.applied_mappings.setdefault(text, "pass" if boolean else "fail")]
            )
        if between_levels and (number := parse_number(text)) is not None and self._is_between_levels(number):
            return ParsedLevel(SCORED, number)
        return ParsedLevel(OFF_SCALE)

    def _parse_level_name(self, level: str) -> ParsedLevel | None:
        key = normalize_level(level)
        if key in self._scores:
            return ParsedLevel(SCORED, self._scores[key])
        if self._maps_yes_to_pass and (boolean := parse_boolean(level)) is not None:
            return ParsedLevel(SCORED, self._scores["pass" if boolean else "fail"])
        if key in NOT_APPLICABLE_WORDS:
            return ParsedLevel(NOT_APPLICABLE)
        return ParsedLevel(BLANK) if key in ("", BLANK) else None

    def _is_between_levels(self, number: float) -> bool:
        points = self.criterion.points
        if not self.criterion.scale.is_graded or not min(points) <= number <= max(points):
            return False
        # With named levels an integer is ambiguous: it could count from either end, or from 0.
        return number not in points

    def has_level(self, level: str) -> bool:
        return self._parse_level_name(level) is not None

    def describe_off_scale(self, text: str) -> str:
        return f"{quote_value(text)} is not a level of {self.criterion.id} ({format_value_list(self.criterion.names)})"

    def suggest_mapping(self, text: str) -> str:
        """Return the suggested fix for the off-scale label `text`."""
        if self._scores.keys() == {"pass", "fail"} and (boolean := parse_boolean(text)) is not None:
            mapping = shlex.quote(f"{self.criterion.id}:{text}={'fail' if boolean else 'pass'}")
            return f"yes may be the bad answer here. If it is, say so (--map {mapping})"
        return "correct it, or map it to a level (--map VALUE=LEVEL)"

    def describe_mappings(self) -> str | None:
        pairs = ", ".join(
            f"{quote_value(text)} as {level or BLANK}" for text, level in sorted(self.applied_mappings.items())
        )
        return f"For {self.criterion.id}, read {pairs}." if pairs else None


type LevelParsers = Mapping[str, LevelParser]  # by criterion id; empty if there is no rubric


def check_mapping(parsers: list[LevelParser], levels: Mapping[str, str]) -> None:
    for value, level in levels.items():
        if not any(parser.has_level(level) for parser in parsers):
            names = dict.fromkeys(name for parser in parsers for name in parser.criterion.names)
            raise InputError(
                f"{quote_value(value)} is mapped to {quote_value(level)}, which is none of {format_value_list(names)}"
            )
