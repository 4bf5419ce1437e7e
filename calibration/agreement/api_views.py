from typing import Literal

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from pydantic import Field
from rest_framework.request import Request

from calibration.agreement.audit_split import AuditRevealRequest, reveal_audit_split
from calibration.agreement.compared_items import (
    ComparedItem,
    ComparedItemFilter,
    build_disagreement_lister,
    reveal_compared_items,
    select_compared_items,
)
from calibration.agreement.frozen_verdicts import (
    FrozenVerdictDetail,
    FrozenVerdictSummary,
    build_frozen_verdict_detail,
    create_frozen_verdict,
    query_frozen_verdicts,
    summarize_frozen_verdict,
)
from calibration.agreement.label_requests import AdditionalLabelsRequest, queue_additional_labels
from calibration.agreement.query_scope import (
    AgreementScope,
    get_judge_version,
    get_version_criterion,
    load_paired_ratings,
)
from calibration.agreement.report_documents import render_agreement_html, render_agreement_markdown
from calibration.agreement.schemas import AgreementReport
from calibration.agreement.selectors import compute_project_agreement
from evalcore.schema import Id, ResponseSchema
from evalweb.pagination import NextUrl, OffsetQuery, Page, PageQuery, paginate_by_cursor, paginate_by_offset
from judging.models import JudgeVersion
from labeling.queues.selectors import QueueSummary, get_project_queues, summarize_queue
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.models import Project

_FORMATS = {"html": (render_agreement_html, "html"), "markdown": (render_agreement_markdown, "md")}


class AgreementQuery(AgreementScope):
    version_id: Id | None = Field(None, description="The id of one judge version.")
    disagreements: int = Field(
        0, ge=0, le=50, description="How many to list for each judge. You will have seen their scores."
    )


class ComparedItemQuery(OffsetQuery, ComparedItemFilter):
    pass


class ComparedItemPage(ResponseSchema):
    results: list[ComparedItem]
    next: NextUrl
    total: int
    held_back: int = Field(description="Queued for you, disputed, or in an unopened holdout or audit split.")
    held_back_audit: int = Field(description="Of `held_back`, those in the unrevealed audit split.")


@define_endpoint(Permission.VIEW)
def get_agreement(access: Access, query: AgreementQuery) -> AgreementReport:
    """Each judge's verdict and agreement with people on each criterion, the best judge first."""
    project, criterion_id = access.project, query.criterion_id
    criterion_ids = [get_object_or_404(project.criteria, pk=criterion_id).pk] if criterion_id else None
    version_ids = [get_judge_version(project, query.version_id).pk] if query.version_id else None
    run_ids, lister = query.resolve_run_ids(project), build_disagreement_lister(access, query.disagreements)
    return compute_project_agreement(project, run_ids, query, criterion_ids, version_ids, lister)


@define_endpoint(Permission.VIEW)
def list_compared_items(
    access: Access, request: Request, query: ComparedItemQuery, version_id: int
) -> ComparedItemPage:
    """Labelled items with the judge's reason and the raters' notes, the worst disagreement first."""
    paired = load_paired_ratings(access.project, get_judge_version(access.project, version_id), query)
    selection = select_compared_items(access, paired, query)
    rows, next_url = paginate_by_offset(request, query, selection.rows)
    return ComparedItemPage(
        results=reveal_compared_items(access, paired, rows),
        next=next_url,
        total=len(selection.rows),
        held_back=selection.held_back_count,
        held_back_audit=selection.audit_count,
    )


@define_endpoint(Permission.EDIT, status=204)
def reveal_audit_items(access: Access, body: AuditRevealRequest, version_id: int) -> None:
    """List the audit split's items too. Their existing labels then cannot certify a new judge wording."""
    criterion = get_version_criterion(get_judge_version(access.project, version_id), body.criterion_id)
    reveal_audit_split(access, criterion, body.confirm)


@define_endpoint(Permission.EDIT, status=201)
def queue_more_labels(access: Access, body: AdditionalLabelsRequest, version_id: int) -> QueueSummary:
    """Queue a random draw of the items that this version judged and nobody has labelled."""
    queue = queue_additional_labels(access, get_judge_version(access.project, version_id), body)
    return summarize_queue(get_project_queues(access.project).get(pk=queue.pk))


@define_endpoint(Permission.VIEW)
def download_judge_report(access: Access, query: JudgeReportQuery, version_id: int) -> HttpResponse:
    """The judge's report as one self-contained HTML file, or as Markdown."""
    return build_report_response(access.project, get_judge_version(access.project, version_id), query)


@define_endpoint(Permission.EDIT, status=201)
def freeze_verdict(access: Access, body: AgreementScope, version_id: int) -> FrozenVerdictDetail:
    """Store the current verdict on one criterion as a record that later labels do not change."""
    version = get_judge_version(access.project, version_id)
    return build_frozen_verdict_detail(create_frozen_verdict(access, version, body))


@define_endpoint(Permission.VIEW)
def list_frozen_verdicts(access: Access, request: Request, query: PageQuery) -> Page[FrozenVerdictSummary]:
    """The frozen verdicts, newest first."""
    return paginate_by_cursor(request, query, query_frozen_verdicts(access.project), summarize_frozen_verdict)


@define_endpoint(Permission.VIEW)
def get_frozen_verdict(access: Access, frozen_id: int) -> FrozenVerdictDetail:
    """A frozen verdict, with its label ids and method."""
    return build_frozen_verdict_detail(get_object_or_404(access.project.frozen_verdicts, pk=frozen_id))


class JudgeReportQuery(AgreementScope):
    format: Literal["html", "markdown"] = "html"


def build_report_response(project: Project, version: JudgeVersion, query: JudgeReportQuery) -> HttpResponse:
    criterion_ids = [criterion.pk for criterion in version.rubric_version.criteria]
    if query.criterion_id:
        criterion_ids = [get_version_criterion(version, query.criterion_id).pk]
    run_ids = query.resolve_run_ids(project)
    report = compute_project_agreement(project, run_ids, query, criterion_ids, [version.pk])
    run = project.runs.filter(pk=query.run_id or 0).first()
    subtitle = (
        f"Project {project.name}, {f'run {run.name}' if run else 'all runs'}, {timezone.now():%Y-%m-%d %H:%M} UTC. "
        f"Model {version.model or 'not recorded'}, version hash {version.digest[:12]}."
    )
    render, suffix = _FORMATS[query.format]
    disposition = content_disposition_header(True, f"judge-{slugify(str(version))}.{suffix}") or ""
    return HttpResponse(
        render(report, f"Judge {version}{' (simulated)' * version.simulated}", subtitle),
        content_type=f"text/{query.format}; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )
