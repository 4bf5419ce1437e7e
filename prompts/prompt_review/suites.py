"""The input of a review: each suite's cases, and its prompt before and after the change."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from evalcore.rubric_spec import Name
from evalcore.schema import InputSchema

ReviewSide = Literal["base", "head"]
SIDES: tuple[ReviewSide, ...] = ("base", "head")
NonBlankText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
MAX_TEXT_CHARS = 400_000
LongText = Annotated[str, StringConstraints(max_length=MAX_TEXT_CHARS)]


class ReviewCriterion(InputSchema):
    id: Name
    weight: Annotated[float, Field(gt=0, le=1000)] = 1
    question: NonBlankText
    score_0: NonBlankText
    score_1: NonBlankText
    score_2: NonBlankText

    @model_validator(mode="after")
    def _validate_distinct_scores(self) -> Self:
        if len({self.score_0, self.score_1, self.score_2}) < 3:
            raise ValueError("score_0, score_1 and score_2 must have distinct descriptions")
        return self


class ReviewCase(InputSchema):
    id: Name
    description: LongText = ""
    request: LongText
    context: dict[str, LongText] = {}
    expected: dict[str, Any] = {}
    ground_truth: dict[str, Any] = {}
    criteria: list[ReviewCriterion] = Field(min_length=1, max_length=50)

    @model_validator(mode="after")
    def _validate_distinct_criteria(self) -> Self:
        ids = [criterion.id for criterion in self.criteria]
        if repeated := sorted({key for key in ids if ids.count(key) > 1}):
            raise ValueError(f"more than one criterion has the id {', '.join(repeated)}")
        return self


class ReviewSuite(InputSchema):
    name: Name
    selected_because: Annotated[str, StringConstraints(max_length=1000)] = ""
    base: LongText | None = Field(description="The prompt before the change; null if there was none.")
    head: LongText | None = Field(description="The prompt after the change; null if it was removed.")
    cases: list[ReviewCase] = Field(min_length=1, max_length=200)

    def get_prompt(self, side: ReviewSide) -> str | None:
        return self.base if side == "base" else self.head

    @property
    def missing_sides(self) -> list[ReviewSide]:
        return [side for side in SIDES if self.get_prompt(side) is None]
