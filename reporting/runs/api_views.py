from collections.abc import Iterator

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from pydantic import Field
from pydantic_core import to_json
from rest_framework.request import Request

from calibration.agreement.selectors import compute_project_agreement
from calibration.estimates.selectors import estimate_run
from cases.holdout import build_viewable_filter, count_holdout_uses
from cases.models import Run
from cases.runs.api_views import get_runs, serialize_run
from cases.runs.selectors import RESULT_BATCH_SIZE, get_output_or_404, get_run_totals, iter_result_batches
from cases.scorecards.scorecard import ResultRow, Scorecard
from evalcore.errors import NotFoundError
from evalcore.schema import InputSchema
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.forms import DeletionConfirmationQuery
from reporting.runs.output_details import OutputDetail, OutputResponse, describe_output, get_output_detail
from reporting.runs.output_filters import OutputFilter, filter_outputs, get_judge_scores
from reporting.runs.schemas import RunReport
from reporting.runs.services import delete_run


class OutputQuery(PageQuery, OutputFilter):
    pass


class RunReportQuery(InputSchema):
    failures_only: bool = Field(False, description="List only failed outputs. Totals are unchanged.")


class RevealQuery(InputSchema):
    reveal: bool = False


class OutputListEntry(OutputResponse):
    """`scores` has the selected judge's level for each repeat. It is null if there are none or they are hidden."""

    scores: list[str] | None


@define_endpoint(Permission.VIEW)
def list_outputs(request: Request, access: Access, run_id: int, query: OutputQuery) -> Page[OutputListEntry]:
    """List a run's outputs with their hard results. Unopened holdout cases are omitted."""
    run = get_object_or_404(get_runs(access), pk=run_id)
    page = paginate_by_cursor(request, query, filter_outputs(access, run, query), lambda output: output, "id")
    scores = get_judge_scores(access, page.results, query)
    responses = map(describe_output, page.results)
    page.results = [OutputListEntry(**dict(output), scores=scores.get(output.item_id or 0)) for output in responses]
    return page


@define_endpoint(Permission.VIEW)
def get_run_report(
    request: Request, access: Access, run_id: int, query: RunReportQuery
) -> RunReport | HttpResponseBase:
    """Get a run's hard results, its soft scores, and its judges' agreement with its labels."""
    run = get_object_or_404(get_runs(access), pk=run_id)
    report = RunReport(
        run=serialize_run(request, run),
        hard=Scorecard(**dict(get_run_totals(run)), results=[]),
        soft=estimate_run(run),
        agreement=compute_project_agreement(access.project, [run.id]),
        withheld=run.outputs.exclude(build_viewable_filter(access)).count() if run.holdout_cases else 0,
        holdout_uses=count_holdout_uses(run.dataset_version.dataset) if run.holdout_cases else None,
    )
    content = _stream_report_json(run, report, iter_result_batches(access, run, query.failures_only))
    response_class = StreamingHttpResponse if run.item_count > RESULT_BATCH_SIZE else HttpResponse
    return response_class(content, content_type="application/json")


def _stream_report_json(run: Run, report: RunReport, parts: Iterator[list[ResultRow]]) -> Iterator[bytes]:
    """Yield the JSON in chunks, because every check of every output may not fit in memory."""
    before, opening, after = to_json(report).partition(b'"results":[')
    yield before + opening
    for index, part in enumerate(parts):
        yield b"," * bool(index) + to_json(part)[1:-1]
    # A run is hidden before its rows are deleted. After the headers are sent, only aborting signals an error.
    if not Run.objects.filter(pk=run.pk).exists():
        raise NotFoundError("The run was deleted while its report was being sent.")
    yield after


@define_endpoint(Permission.VIEW)
def get_output(access: Access, output_id: int, query: RevealQuery) -> OutputDetail:
    """Get an output with its judgments and labels. Your later labels of it are not blind."""
    return get_output_detail(access, get_output_or_404(access, output_id), query.reveal)


@define_endpoint(Permission.EDIT, status=204)
def remove_run(access: Access, run_id: int, query: DeletionConfirmationQuery) -> None:
    """Delete a run, with its outputs, judgments and labels."""
    delete_run(access, get_object_or_404(access.project.runs, pk=run_id), query.confirm)
