"""The suite file of `evalsite run`: variants and cases. It is compatible with eval-lab's configuration."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from cases.checks.spec import CaseSpec
from evalcore.schema import InputSchema
from evalcore.tabular.documents import read_spec
from evalcore.tabular.interning import JsonInterner
from evalcore.tabular.source import InputSource
from model_calls.templating import STRATEGIES, OutputForm, PromptSpec, PromptStep, load_bundled_strategy
from prompts.generation.template_fields import check_placeholders

MAX_VARIANTS = 12
MAX_REPEATS = 20

_interner = JsonInterner()


class VariantSpec(InputSchema):
    """Regressions are matched by `id`, so `name` can change between runs."""

    id: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    name: str = Field("", max_length=100)
    prompt: str | None = None
    steps: list[PromptStep] | None = None
    strategy: str | None = Field(None, description="A bundled strategy: v0, v1 or v2.")
    output: OutputForm = "auto"

    @model_validator(mode="after")
    def _validate_prompt_source(self) -> Self:
        if [self.prompt, self.steps, self.strategy].count(None) != 2:
            raise ValueError("give exactly one of prompt, steps and strategy")
        if self.strategy not in (None, *STRATEGIES):
            raise ValueError(f"unknown strategy {self.strategy!r}; the strategies are {', '.join(STRATEGIES)}")
        return self

    def build_prompt(self, file: str | None = None) -> PromptSpec:
        if self.strategy:
            return load_bundled_strategy(self.strategy)
        steps = [{"template": self.prompt}] if self.steps is None else self.steps
        name = self.name.strip() or self.id
        return PromptSpec.parse({"name": name, "steps": steps, "output": self.output}, file)


def _require_unique_ids(entries: list[Any]) -> list[Any]:
    key, count = Counter(entry.id for entry in entries).most_common(1)[0]
    if count > 1:
        raise ValueError(f"the id {key!r} is used more than once")
    return entries


Variants = Annotated[
    list[VariantSpec], Field(min_length=1, max_length=MAX_VARIANTS), AfterValidator(_require_unique_ids)
]


def intern_case_checks(case: CaseSpec) -> CaseSpec:
    case.assertions, case.constraints = _interner(case.assertions), _interner(case.constraints)
    return case


class SuiteConfig(InputSchema):
    model: str | None = None
    judge_model: str | None = None
    repeats: int = Field(1, ge=1, le=MAX_REPEATS)
    variants: Variants
    cases: Annotated[
        list[Annotated[CaseSpec, AfterValidator(intern_case_checks)]],
        Field(min_length=1),
        AfterValidator(_require_unique_ids),
    ]


def read_suite(source: InputSource) -> SuiteConfig:
    """Parse `source`, and check that every case has the fields that every variant uses."""
    suite = read_spec(source, SuiteConfig)
    for variant in suite.variants:
        check_placeholders(variant.build_prompt(source.name), suite.cases, source.name)
    return suite
