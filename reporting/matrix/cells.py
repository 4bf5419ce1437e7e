"""The detail of one matrix cell: each repeat's output, hard checks, chain steps and soft scores."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q
from django.shortcuts import get_object_or_404
from pydantic import Field

from cases.exposures import record_item_exposures
from cases.holdout import require_viewable
from cases.models import Case
from cases.scorecards.scorecard import CheckRow
from evalcore.schema import InputSchema, ResponseSchema
from model_calls.jobs.selectors import get_call_request
from model_calls.providers.types import ModelRequest
from projects.access import Access
from prompts.generation.messages import get_judge_assertions
from prompts.generation.selectors import MatrixSource, build_output_key, get_case_calls
from prompts.models import Variant
from reporting.runs.output_details import CheckedOutput, CriterionRatings, get_output_detail

MAX_OUTPUTS = 20


class CellQuery(InputSchema):
    case: str = Field(description="The case's id.")
    system: str = ""
    reveal: bool = Field(False, description="Show the scores of an item that you have yet to label.")


class ChainStepResponse(ResponseSchema):
    name: str
    system: str
    prompt: str
    reply: str
    error: str
    cached: bool
    latency_ms: int | None
    cost_usd: float | None


class AssertionAnswer(ResponseSchema):
    """If the call failed, `yes` is null and `reason` is the error."""

    criterion: str
    yes: bool | None
    reason: str


class CellOutput(CheckedOutput):
    """`id` is null until the run is stored. `hidden` is true while the caller has yet to label the item."""

    id: int | None
    steps: list[ChainStepResponse] = []
    hidden: bool = False
    answers: list[AssertionAnswer] = []
    criteria: list[CriterionRatings] = []


class CellDetail(ResponseSchema):
    case_id: str
    system: str
    outputs: list[CellOutput]


def get_visible_case(access: Access, source: MatrixSource, key: str) -> Case:
    case = get_object_or_404(source.cases.filter(dataset_id=source.version.dataset_id), key=key)
    require_viewable(access, case)
    return case


def get_cell_detail(access: Access, source: MatrixSource, case: Case, query: CellQuery) -> CellDetail:
    rows = source.get_case_outputs([case.pk]).filter(Q(system=query.system) | Q(key="")).order_by("id")[:MAX_OUTPUTS]
    outputs = [_build_cell_output(access, source, case, row, query.reveal) for row in rows]
    return CellDetail(case_id=case.key, system=query.system, outputs=outputs)


def _build_cell_output(access: Access, source: MatrixSource, case: Case, row: Any, reveal: bool) -> CellOutput:
    output = CellOutput(
        id=row.id if source.run else None,
        erased=row.erased if source.run else case.erased,
        **{name: getattr(row, name) for name in ("text", "title", "body", "error", "passed")},
        checks=[check for check in _iter_check_rows(case, row) if check["check"] != "judge" or not source.generation],
    )
    if source.run:
        detail = get_output_detail(access, row, reveal)
        output.hidden, output.criteria = detail.hidden, detail.criteria
    if source.generation:
        variant = source.variants[row.system]
        repeat = next(
            n
            for n in range(source.generation.repeats)
            if build_output_key(source.generation, case.key, variant.key, n) == row.key
        )
        output.steps = _get_chain_steps(variant, case, repeat)
        answers = variant.answers.filter(case=case, repeat=repeat).order_by("position")
        output.answers = [
            AssertionAnswer(
                criterion=get_judge_assertions(case).get(answer.position, ""), yes=answer.yes, reason=answer.reason
            )
            for answer in answers
            if not output.hidden
        ]
    if source.run and output.answers:
        record_item_exposures(access, [row.item.id])
    return output


def _iter_check_rows(case: Case, row: Any) -> Iterator[CheckRow]:
    """A passed check has no stored detail, so use the assertion's value. Assertions are last in `row.checks`."""
    values = dict(enumerate((check["value"] for check in case.assertions), len(row.checks) - len(case.assertions)))
    for index, (name, passed, detail) in enumerate(row.checks):
        value = values.get(index)
        yield {"check": name, "passed": passed, "detail": detail or ("" if value is None else str(value)[:200])}


def _get_chain_steps(variant: Variant, case: Case, repeat: int) -> list[ChainStepResponse]:
    job = variant.generation.job
    calls = get_case_calls(job, [case.id]).filter(subject=variant.id, sample=repeat)
    steps = []
    for call in calls.select_related("job").order_by("id"):
        request = get_call_request(call) or ModelRequest("")
        call_fields = {name: getattr(call, name) for name in ("reply", "error", "cached", "latency_ms", "cost_usd")}
        steps.append(ChainStepResponse(name=call.step, system=request.system, prompt=request.user, **call_fields))
    return steps
