from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from evalcore.schema import ResponseSchema
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from labeling.models import Queue
from labeling.queues.rater_stats import RaterReport, build_rater_reports
from labeling.queues.sampling import QueueRequest, sample_queue
from labeling.queues.selectors import (
    DrawSummary,
    QueueSummary,
    SkipResponse,
    get_project_queues,
    list_skips,
    summarize_draw,
    summarize_queue,
)
from labeling.queues.services import QueueUpdate, apply_queue_update, delete_queue
from labeling.queues.skipped import SettlementRequest, UnsettledItemList, list_unsettled_items, settle_item
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


class QueueDetail(QueueSummary):
    draw: DrawSummary
    skips: list[SkipResponse]


class RaterReportList(ResponseSchema):
    results: list[RaterReport]


@define_endpoint(Permission.VIEW)
def list_queues(access: Access, request: Request, query: PageQuery) -> Page[QueueSummary]:
    """List the project's queues, newest first."""
    return paginate_by_cursor(request, query, get_project_queues(access.project), summarize_queue)


@define_endpoint(Permission.EDIT, status=201)
def create_sampled_queue(access: Access, body: QueueRequest) -> QueueDetail:
    """Draw a random sample of some runs, and queue it for people to label."""
    return _build_queue_detail(access, sample_queue(access, body))


@define_endpoint(Permission.VIEW)
def get_queue(access: Access, queue_id: int) -> QueueDetail:
    """Get a queue's draw, progress and skips."""
    return _build_queue_detail(access, get_object_or_404(get_project_queues(access.project), pk=queue_id))


@define_endpoint(Permission.EDIT)
def update_queue(access: Access, queue_id: int, body: QueueUpdate) -> QueueDetail:
    """Close or reopen a queue, give it more raters, or move it to another version of its rubric."""
    return _build_queue_detail(
        access, apply_queue_update(get_object_or_404(get_project_queues(access.project), pk=queue_id), body)
    )


@define_endpoint(Permission.EDIT, status=204)
def delete_unused_queue(access: Access, queue_id: int) -> None:
    """Delete a queue in which nobody has answered. No label is deleted."""
    delete_queue(access, get_object_or_404(access.project.queues, pk=queue_id))


@define_endpoint(Permission.VIEW)
def list_queue_raters(access: Access, queue_id: int) -> RaterReportList:
    """List each rater's progress, median time, agreement with the others, leniency and accuracy on gold items."""
    return RaterReportList(
        results=build_rater_reports(get_object_or_404(get_project_queues(access.project), pk=queue_id))
    )


@define_endpoint(Permission.VIEW)
def list_skipped_items(access: Access, queue_id: int) -> UnsettledItemList:
    """List the items that were skipped or not labelled blind, and that still count as missing."""
    return list_unsettled_items(access, get_object_or_404(get_project_queues(access.project), pk=queue_id))


@define_endpoint(Permission.EDIT)
def settle_skipped_item(access: Access, queue_id: int, body: SettlementRequest) -> UnsettledItemList:
    """Answer one skipped item on one criterion with a blind ruling. Returns the remaining items."""
    queue = get_object_or_404(get_project_queues(access.project), pk=queue_id)
    settle_item(access, queue, body)
    return list_unsettled_items(access, queue)


def _build_queue_detail(access: Access, queue: Queue) -> QueueDetail:
    return QueueDetail(**dict(summarize_queue(queue)), draw=summarize_draw(queue), skips=list_skips(access, queue))
