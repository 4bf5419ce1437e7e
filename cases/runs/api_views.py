from functools import partial

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import reverse
from pydantic import Field
from rest_framework.request import Request

from cases.models import Run
from cases.runs.schemas import PushedRunResponse, RunResponse
from cases.runs.services import RunPushRequest, push_outputs
from cases.runs.storage import OptionalHttpUrl, RunDetails
from evalcore.schema import InputSchema
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.absolute_urls import build_absolute_url
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


class RunQuery(PageQuery):
    name: str | None = None
    branch: str | None = None
    dataset: str | None = None


class ExperimentLinkRequest(InputSchema):
    experiment_url: OptionalHttpUrl = ""
    experiment_outcome: str = Field("", max_length=10_000)


def get_runs(access: Access) -> QuerySet[Run]:
    return access.project.runs.select_related("dataset_version__dataset")


def serialize_run(request: Request, run: Run) -> RunResponse:
    version = run.dataset_version
    return RunResponse(
        **{name: getattr(run, name) for name in ("id", "created_at", *RunDetails.model_fields)},
        **{name: run.totals[name] for name in ("passed", "total", "unchecked", "pass_rate")},
        dataset=version.dataset.name,
        dataset_id=version.dataset_id,
        dataset_version=version.number or 0,
        holdout_cases=run.holdout_cases,
        items=run.item_count,
        url=build_absolute_url(request, reverse("run", args=[run.project.slug, run.id])),
    )


@define_endpoint(Permission.VIEW)
def list_runs(request: Request, access: Access, query: RunQuery) -> Page[RunResponse]:
    """The project's runs, newest first."""
    filters = {"name": query.name, "branch": query.branch, "dataset_version__dataset__name": query.dataset}
    runs = get_runs(access).filter(**{field: value for field, value in filters.items() if value is not None})
    return paginate_by_cursor(request, query, runs, partial(serialize_run, request))


@define_endpoint(Permission.SUBMIT, status=201)
def push_run(request: Request, access: Access, body: RunPushRequest) -> PushedRunResponse:
    """Store outputs and run their hard checks.

    Sending the same run again stores nothing, and `created` is false. Other content under a used name is 409.
    """
    notices: list[str] = []
    run, created = push_outputs(access, body, notices)
    fields = dict(serialize_run(request, run))
    return PushedRunResponse(**fields, created=created, checks=run.totals["checks"], notices=notices)


@define_endpoint(Permission.VIEW)
def get_run(request: Request, access: Access, run_id: int) -> RunResponse:
    """A run and its hard totals."""
    return serialize_run(request, get_object_or_404(get_runs(access), pk=run_id))


@define_endpoint(Permission.SUBMIT)
def link_experiment(request: Request, access: Access, run_id: int, body: ExperimentLinkRequest) -> RunResponse:
    """Record the product experiment that a run went into, and how it turned out."""
    access.project.runs.filter(pk=run_id).update(**body.model_dump(exclude_unset=True))
    return serialize_run(request, get_object_or_404(get_runs(access), pk=run_id))
