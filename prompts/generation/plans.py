"""Validate a generation request and estimate its cost, without storing anything or calling a model."""

import math
from dataclasses import dataclass
from typing import Literal, Self, cast

from pydantic import Field, model_validator

from cases.checks.spec import CaseSpec
from cases.datasets.versions import find_latest_version, load_case_specs
from cases.models import DatasetVersion, Split
from cases.parsers import read_cases
from cases.runs.storage import RunDetails
from evalcore.errors import InputError, Problem, TooLargeError
from evalcore.schema import Name, ResponseSchema
from model_calls.jobs.schemas import Concurrency, Dollars
from model_calls.providers.prices import forecast_cost, sum_costs
from model_calls.providers.reasoning import add_reasoning_allowance, estimate_reasoning_tokens
from model_calls.providers.registry import Effort, ModelName, ModelString, check_effort, check_runnable
from model_calls.providers.types import DEFAULT_MAX_TOKENS, ModelRequest
from model_calls.templating import PromptSpec
from projects.access import Access
from projects.api.uploads import Upload
from prompts.generation.messages import (
    GenerationSettings,
    build_assertion_request,
    build_step_request,
    get_judge_assertions,
)
from prompts.generation.selectors import get_split_cases
from prompts.generation.suite_config import MAX_REPEATS, Variants
from prompts.generation.template_fields import check_placeholders

MAX_OUTPUTS = 200_000
MAX_ESTIMATE_CASES = 2000
PRICE_SAMPLE_SIZE = 200
EXPECTED_REPLY_TOKENS = 200


class GenerationRequest(RunDetails):
    """Send `cases`, or name a `dataset` to use its latest version."""

    name: Name | None = Field(None, description="The run's name. By default, the dataset's and a number.")  # type: ignore[assignment]
    variants: Variants
    model: ModelString
    cases: Upload | None = None
    dataset: Name | None = None
    split: Literal["dev", "holdout", "all"] | None = Field(
        None, description="By default, all the cases that are sent, and the dev cases of a stored dataset."
    )
    repeats: int = Field(1, ge=1, le=MAX_REPEATS)
    effort: Effort = ""
    max_tokens: int = Field(DEFAULT_MAX_TOKENS, ge=16, le=64_000)
    ask_judge: bool = Field(True, description="Evaluate `judge` assertions with a model.")
    judge_model: ModelString | None = Field(
        None, description="Evaluates `judge` assertions. Required if there are any, unless `model` is `demo`."
    )
    reuse: bool = Field(False, description="Use the cached reply of each unchanged request.")
    concurrency: Concurrency | None = None
    budget_usd: Dollars | None = None

    @model_validator(mode="after")
    def _validate_effort(self) -> Self:
        check_effort([self.model], self.effort)
        return self


@dataclass(frozen=True)
class GenerationPlan:
    request: GenerationRequest
    model: ModelName
    judge: ModelName | None  # None if no `judge` assertion is evaluated
    prompts: dict[str, PromptSpec]  # by variant id
    version: DatasetVersion | None  # None if the request includes the cases
    all_cases: list[CaseSpec]
    split: str
    cases: list[CaseSpec]
    case_count: int  # exceeds `len(cases)` if they are sampled

    @property
    def models(self) -> list[ModelName]:
        return [self.model, self.judge] if self.judge else [self.model]


class GenerationCostEstimate(ResponseSchema):
    """An estimate from prompt lengths and list prices. The amounts are null if the model's price is unknown."""

    outputs: int
    calls: int
    likely_usd: float | None
    at_most_usd: float | None = Field(description="If every reply reaches `max_tokens`, with no retry.")


def build_generation_plan(
    access: Access, request: GenerationRequest, is_local: bool = False, sampled: bool = False
) -> GenerationPlan:
    """Validate `request`. With `sampled`, load only a sample of a large stored dataset, for an estimate."""
    model = ModelName.parse(request.model)
    check_runnable([request.model, request.judge_model], is_local)
    prompts = {variant.id: variant.build_prompt() for variant in request.variants}
    version = None if request.cases else find_latest_version(access.project, request.dataset or "")
    if not (request.cases or version):
        raise InputError(Problem("send cases, or name a non-empty dataset", field="dataset"))
    split, case_count = request.split or (Split.DEV.value if version else "all"), None
    if version is None:
        all_cases = read_cases(cast(Upload, request.cases))
    elif sampled and version.size > MAX_ESTIMATE_CASES:
        ids = list(get_split_cases(version, split).filter(erased=False).values_list("id", flat=True))
        all_cases, case_count = load_case_specs(version, ids[:: len(ids) // MAX_ESTIMATE_CASES + 1]), len(ids)
    else:
        all_cases = load_case_specs(version)
    cases = [case for case in all_cases if split in ("all", case.split)]
    if not cases:
        raise InputError(Problem(f"there are no {split} cases", field="split"))
    case_count = case_count or len(cases)
    if case_count * len(prompts) * request.repeats > MAX_OUTPUTS:
        raise TooLargeError(f"One run generates at most {MAX_OUTPUTS:,} outputs. Use fewer variants or repeats.")
    for prompt in prompts.values():
        check_placeholders(prompt, cases)
    needs_judge = request.ask_judge and any(map(get_judge_assertions, cases))
    if needs_judge and not request.judge_model and model.provider != "demo":
        message = (
            f"is required, because the cases have `judge` assertions and {model} would grade its own outputs; "
            "name the model that answers them (--judge-model MODEL)"
        )
        raise InputError(Problem(message, field="judge_model"))
    judge = ModelName.parse(request.judge_model or request.model) if needs_judge else None
    return GenerationPlan(request, model, judge, prompts, version, all_cases, split, cases, case_count)


def estimate_generation_cost(plan: GenerationPlan) -> GenerationCostEstimate:
    request, cases, prompts = plan.request, plan.cases, plan.prompts.values()
    settings, filler = GenerationSettings(request.max_tokens, request.effort), "word " * EXPECTED_REPLY_TOKENS
    steps = [
        build_step_request(prompt, index, case, {step.name: filler for step in prompt.steps}, settings)
        for prompt in prompts
        for case in _sample_evenly(cases)
        for index in range(len(prompt.steps))
    ]
    outputs_per_case = len(prompts) * request.repeats
    step_count = sum(len(prompt.steps) for prompt in prompts)
    jobs = [(plan.model, steps, plan.case_count * step_count * request.repeats)]
    if plan.judge:
        assertions = [(text, case) for case in cases for text in get_judge_assertions(case).values()]
        sample = [build_assertion_request(text, case, filler) for text, case in _sample_evenly(assertions)]
        assertion_count = round(len(assertions) * plan.case_count / len(cases))
        jobs.append((plan.judge, sample, assertion_count * outputs_per_case))

    def estimate_usd(reply_tokens: float) -> float | None:
        return sum_costs(
            forecast_cost(model, sample, calls, _estimate_output_tokens(model, sample[0], reply_tokens)).usd
            for model, sample, calls in jobs
        )

    return GenerationCostEstimate(
        outputs=plan.case_count * outputs_per_case,
        calls=sum(calls for _, _, calls in jobs),
        likely_usd=estimate_usd(EXPECTED_REPLY_TOKENS),
        at_most_usd=estimate_usd(math.inf),
    )


def _estimate_output_tokens(model: ModelName, request: ModelRequest, reply_tokens: float) -> float:
    """Return `reply_tokens` plus the expected reasoning, capped at the limit of the first attempt."""
    if request.max_tokens == DEFAULT_MAX_TOKENS:
        request = add_reasoning_allowance(request)
    return min(reply_tokens + estimate_reasoning_tokens(model, request.effort), request.max_tokens)


def _sample_evenly[T](entries: list[T]) -> list[T]:
    return entries[:: max(len(entries) // PRICE_SAMPLE_SIZE, 1)]
