"""The schema of a judge file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from evalcore.rubric_spec import Name
from evalcore.schema import InputSchema
from model_calls.providers.registry import Effort, ModelString, check_effort

MAX_PROMPT_LENGTH = 50_000


def _coerce_none_to_empty(value: Any) -> Any:
    return "" if value is None else value


PromptText = Annotated[str, BeforeValidator(_coerce_none_to_empty), Field(max_length=MAX_PROMPT_LENGTH)]


class JudgeExample(InputSchema):
    """A worked example for the judge's prompt."""

    criterion: Name
    level: Name
    output: PromptText
    output_b: PromptText | None = None
    input: PromptText = ""
    reason: PromptText = ""
    #: The stored case that the text came from, so that erasure and privacy follow it here.
    source_case: int | None = Field(None, ge=0, lt=2**63)


class JudgeSpec(InputSchema):
    """The settings of a judge version, except its rubric. Exactly one of `model` and `panel` is set."""

    name: Name
    model: ModelString | None = None
    panel: list[ModelString] = Field([], max_length=9)
    effort: Annotated[Effort, BeforeValidator(_coerce_none_to_empty)] = ""
    prompt: PromptText = ""
    guidance: PromptText = ""
    examples: list[JudgeExample] = Field([], max_length=50)
    repeats: int = Field(1, ge=1, le=25)
    use_reference: bool = True
    max_tokens: int | None = Field(None, ge=16, le=32_000)

    @model_validator(mode="before")
    @classmethod
    def _reject_temperature(cls, data: Any) -> Any:
        if isinstance(data, dict) and "temperature" in data:
            raise ValueError("current models take no temperature; use repeats to measure a judge's noise")
        return data

    @model_validator(mode="after")
    def _validate_model_or_panel(self) -> Self:
        if bool(self.model) == bool(self.panel):
            raise ValueError("give a model, or a panel of models, but not both")
        if self.panel and not 2 <= len(set(self.panel)) == len(self.panel):
            raise ValueError("panel must list two or more models, without duplicates")
        check_effort(self.models, self.effort)
        self.panel.sort()
        return self

    @property
    def models(self) -> list[str]:
        return [self.model] if self.model else self.panel


class JudgeFile(JudgeSpec):
    """`rubric` is a path from the judge's file, a stored rubric's name, or the rubric itself."""

    rubric: str | dict[str, Any]
    budget: float | None = Field(None, ge=0)
