"""The schema of a rubric file."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from evalcore.scales import Scale
from evalcore.schema import InputSchema, Name, compute_digest

Description = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]  # a bare key in YAML


def normalize_name(text: str) -> str:
    """Return a key for `text` that ignores case and spacing."""
    return " ".join(text.split()).casefold()


def _compute_spec_digest(spec: InputSchema) -> str:
    """Hash `spec` without its defaults, so that adding a field does not change stored digests."""
    return compute_digest(spec.model_dump(mode="json", exclude_defaults=True))


class Level(InputSchema):
    value: Name
    description: Description = ""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, level: Any) -> Any:
        """Accept a scalar in place of `{"value": ...}`, and convert a boolean to the name `true` or `false`."""
        if isinstance(level, str | int | float):
            level = {"value": level}
        if isinstance(level, dict) and isinstance(level.get("value"), bool):
            return level | {"value": str(level["value"]).lower()}
        return level


class CriterionSpec(InputSchema):
    """One question with its levels. Labels and judgments store a level as its score in `points`."""

    id: Name
    question: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    scale: Annotated[Scale, BeforeValidator(lambda name: normalize_name(name) if isinstance(name, str) else name)]
    levels: list[Level] = Field(min_length=2, max_length=101)

    @model_validator(mode="after")
    def _validate_levels(self) -> Self:
        if len(set(map(normalize_name, self.names))) < len(self.levels):
            raise ValueError(f"level values must be distinct, not {', '.join(self.names)}")
        self.scale.validate_levels(self.names)
        return self

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(level.value for level in self.levels)

    @cached_property
    def points(self) -> tuple[float, ...]:
        """The score of each level, in the rubric's order. They descend if a lower number is better."""
        return self.scale.compute_points(self.names)

    @property
    def direction(self) -> int:
        """1 where a higher score is better, and -1 where a lower one is."""
        return -1 if self.scale.is_ranked and self.points[0] > self.points[-1] else 1

    @cached_property
    def digest(self) -> str:
        return _compute_spec_digest(self)

    @cached_property
    def _score_by_name(self) -> dict[str, float]:
        return {normalize_name(name): score for name, score in zip(self.names, self.points, strict=True)}

    def get_level_score(self, level: str) -> float | None:
        """Return the score of the level named `level`, or None if there is no such level."""
        return self._score_by_name.get(normalize_name(level))

    def get_level_name(self, score: float) -> str:
        """Return the name of the level with `score`, or the number itself if it lies between two levels."""
        return self.names[self.points.index(score)] if score in self.points else repr(float(score))


class RubricSpec(InputSchema):
    name: Name
    description: Description = ""
    criteria: list[CriterionSpec] = Field(min_length=1, max_length=100)

    @model_validator(mode="after")
    def _validate_unique_criterion_ids(self) -> Self:
        ids = [normalize_name(criterion.id) for criterion in self.criteria]
        if repeated := sorted({key for key in ids if ids.count(key) > 1}):
            raise ValueError(f"more than one criterion has the id {', '.join(repeated)}")
        return self

    @cached_property
    def digest(self) -> str:
        return _compute_spec_digest(self)
