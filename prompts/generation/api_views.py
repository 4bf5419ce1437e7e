from datetime import datetime
from typing import Literal

from django.shortcuts import get_object_or_404
from django.urls import reverse
from pydantic import Field
from rest_framework.request import Request

from evalcore.schema import ResponseSchema, build_from_instance
from evalweb.environ import IN_PROCESS_ENVIRON_KEY
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from model_calls.jobs.schemas import JobProgress
from model_calls.jobs.selectors import describe_job
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from prompts.generation.finalization import find_grading_timeout
from prompts.generation.plans import (
    GenerationCostEstimate,
    GenerationRequest,
    build_generation_plan,
    estimate_generation_cost,
)
from prompts.generation.run_file import RunFile
from prompts.generation.run_file_builder import build_run_file
from prompts.generation.selectors import get_generations
from prompts.generation.services import start_generation
from prompts.models import Generation


class VariantResponse(ResponseSchema):
    id: str
    prompt: str
    prompt_version: int
    prompt_id: int


class GenerationResponse(ResponseSchema):
    """`stopped` can be resumed. `failed` means that every call failed or a check timed out, so there is no run."""

    id: int
    name: str
    state: Literal["running", "stopped", "cancelled", "done", "failed"]
    run_id: int | None
    grading_error: str | None = Field(description="The check that timed out, if that is why it failed.")
    created_at: datetime
    dataset: str
    dataset_version: int | None
    split: str
    model: str
    judge_model: str | None
    effort: str
    max_tokens: int
    repeats: int
    variants: list[VariantResponse]
    outputs: int
    cost_usd: float | None = Field(description="The total of both jobs. Null if a price is unknown.")
    job: JobProgress = Field(description="The job that generates outputs. Cancel or resume it at `jobs/ID/`.")
    answering: JobProgress | None = Field(description="Evaluates `judge` assertions, after `job` ends.")
    url: str
    status_url: str


def get_generation_or_404(access: Access, generation_id: int) -> Generation:
    return get_object_or_404(get_generations(access), pk=generation_id)


def _serialize_generation(generation: Generation) -> GenerationResponse:
    version, url_args = generation.dataset_version, [generation.project.slug, generation.id]
    return build_from_instance(
        GenerationResponse,
        generation,
        grading_error=find_grading_timeout(generation) if generation.state == "failed" else None,
        dataset=version.dataset.name,
        dataset_version=version.number,
        model=str(generation.job.model),
        judge_model=generation.judge_model or None,
        variants=[
            VariantResponse(id=v.key, prompt=v.prompt.name, prompt_version=v.prompt.number, prompt_id=v.prompt_id)
            for v in generation.variants.all()
        ],
        outputs=generation.size,
        job=describe_job(generation.job),
        answering=describe_job(generation.assertion_job) if generation.assertion_job else None,
        url=reverse("generation", args=url_args),
        status_url=reverse("api:generation", args=url_args),
    )


@define_endpoint(Permission.VIEW)
def list_generations(request: Request, access: Access, query: PageQuery) -> Page[GenerationResponse]:
    """The project's generations, newest first."""
    generations = get_generations(access).prefetch_related("variants__prompt")
    return paginate_by_cursor(request, query, generations, _serialize_generation)


@define_endpoint(Permission.SUBMIT, status=202)
def create_generation(request: Request, access: Access, body: GenerationRequest) -> GenerationResponse:
    """Run each variant on each case. The outputs become a run once the last call has ended.

    A template that some case cannot fill is refused before any call. `exec` works only from the local command line.
    """
    is_local = bool(request.META.get(IN_PROCESS_ENVIRON_KEY))
    plan = build_generation_plan(access, body, is_local=is_local)
    return _serialize_generation(start_generation(access, plan))


@define_endpoint(Permission.SUBMIT)
def estimate_generation(access: Access, body: GenerationRequest) -> GenerationCostEstimate:
    """What the same request to `generations/` would cost. Nothing is stored."""
    return estimate_generation_cost(build_generation_plan(access, body, sampled=True))


@define_endpoint(Permission.VIEW)
def get_generation(access: Access, generation_id: int) -> GenerationResponse:
    """A generation's settings and progress."""
    return _serialize_generation(get_generation_or_404(access, generation_id))


@define_endpoint(Permission.VIEW)
def get_run_file(access: Access, generation_id: int) -> RunFile:
    """Every finished cell, in the format that `evalsite run --baseline` reads."""
    return build_run_file(access, get_generation_or_404(access, generation_id))
