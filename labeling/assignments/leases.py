"""Lease queue items, at most once per rater and to no more raters than an item has slots."""

import secrets
from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from evalcore.schema import ResponseSchema
from evalweb.queries import fetch_rows
from labeling.assignments.slots import credit_existing_labels, lock_queue, set_assignment_state
from labeling.models import Assignment, AssignmentState, Queue, QueueItem, Rater
from labeling.raters import get_active_raters

LEASE_DURATION = timedelta(minutes=10)
MAX_LEASED_COUNT = 20

# Raw SQL, because every lease request runs these, and building the querysets takes longer than running them.
# `+ 0` stops SQLite from choosing the rater index, which would scan all of the rater's labels.
_FREE_ITEMS_SQL = """
    SELECT item.id, assignment.id,
        EXISTS (SELECT 1 FROM labeling_label WHERE item_id = item.item_id AND rater_id + 0 = %(rater)s)
    FROM labeling_queueitem item
    LEFT JOIN labeling_assignment assignment ON queue_item_id = item.id AND assignment.rater_id = %(rater)s
    WHERE item.queue_id = %(queue)s AND free_slot_count > 0 AND (state IS NULL OR state = 'lapsed')
    ORDER BY item.id LIMIT %(count)s
"""
# Counts the rater's free items as all free items minus the assigned ones, which needs only the partial index.
_PROGRESS_SQL = """
    SELECT COUNT(*) FILTER (WHERE state = 'done'), COUNT(*) FILTER (WHERE state = 'leased'),
        (SELECT COUNT(*) FROM labeling_queueitem WHERE queue_id = %(queue)s AND free_slot_count > 0)
        - COUNT(*) FILTER (WHERE item.free_slot_count > 0)
    FROM labeling_assignment assignment JOIN labeling_queueitem item ON item.id = queue_item_id
    WHERE assignment.queue_id = %(queue)s AND rater_id = %(rater)s AND state IN ('leased', 'done', 'skipped')
"""


class RaterProgress(ResponseSchema):
    done: int
    remaining: int  # leased to this rater, or free
    with_others: int  # leased to other raters; counted only when no item is free


@transaction.atomic
def lease_assignments(queue: Queue, rater: Rater, count: int, exclude: Collection[int] = ()) -> list[Assignment]:
    return lease_from_locked_queue(lock_queue(queue.pk), rater, count, exclude)


def lease_from_locked_queue(queue: Queue, rater: Rater, count: int, exclude: Collection[int]) -> list[Assignment]:
    """Renew the rater's leases, and return up to `count` assignments outside `exclude`, existing ones first."""
    if queue.closed:
        return []
    leases = Assignment.objects.filter(queue=queue, rater=rater, state=AssignmentState.LEASED)
    leased_ids = list(leases.order_by("queue_item").values_list("pk", flat=True))
    if leased_ids:
        expires_at = timezone.now() + LEASE_DURATION
        leases.filter(expires_at__lt=expires_at).update(expires_at=expires_at)
    renewed_ids = [pk for pk in leased_ids if pk not in exclude][:count]
    renewed = list(leases.filter(pk__in=renewed_ids).order_by("queue_item")) if renewed_ids else []
    capacity = MAX_LEASED_COUNT - sum(pk in exclude for pk in leased_ids)
    if (new_count := min(count, capacity) - len(renewed)) <= 0:
        return renewed
    free_items = _find_free_items(queue, rater, new_count)
    # End expired leases only when no slot is free, so that a late label usually still fills its slot.
    if len(free_items) < new_count and _end_expired_leases(queue, rater, new_count - len(free_items)):
        free_items = _find_free_items(queue, rater, new_count)
    return renewed + [_lease_queue_item(queue, rater, pk, lapsed_id) for pk, lapsed_id in free_items]


def get_rater_progress(queue: Queue, rater: Rater) -> RaterProgress:
    [(done_count, leased_count, free_count)] = fetch_rows(_PROGRESS_SQL, queue=queue.pk, rater=rater.pk)
    if queue.closed:
        return RaterProgress(done=done_count, remaining=0, with_others=0)
    with_others = 0 if free_count else _filter_unassigned(queue, rater).filter(unfilled_slot_count__gt=0).count()
    return RaterProgress(done=done_count, remaining=free_count + leased_count, with_others=with_others)


def _filter_unassigned(queue: Queue, rater: Rater) -> QuerySet[QueueItem]:
    states = [AssignmentState.LEASED, AssignmentState.DONE, AssignmentState.SKIPPED]
    assignments = queue.assignments.filter(rater=rater, state__in=states)
    return queue.items.exclude(pk__in=assignments.values("queue_item"))


def _find_free_items(queue: Queue, rater: Rater, count: int) -> list[tuple[int, int | None]]:
    """Return up to `count` queue item ids, each with the id of the rater's lapsed assignment, if any.

    Items that the rater has labelled elsewhere, such as in another queue, are credited instead of returned.
    """
    while True:
        rows = fetch_rows(_FREE_ITEMS_SQL, queue=queue.pk, rater=rater.pk, count=count)
        labelled_ids = [pk for pk, lapsed_id, is_labelled in rows if is_labelled and not lapsed_id]
        if not labelled_ids or not credit_existing_labels(queue, queue.items.filter(pk__in=labelled_ids), rater):
            return [(pk, lapsed_id) for pk, lapsed_id, _ in rows]


def _end_expired_leases(queue: Queue, rater: Rater, count: int) -> bool:
    expired = queue.assignments.filter(
        Q(expires_at__lt=timezone.now()) | ~Q(rater__in=get_active_raters(queue.project_id)),
        state=AssignmentState.LEASED,
        queue_item__in=_filter_unassigned(queue, rater),
        queue_item__free_slot_count=0,
    )
    oldest = {assignment.queue_item_id: assignment for assignment in expired.order_by("-expires_at")}
    for assignment in list(oldest.values())[-count:]:
        set_assignment_state(assignment, AssignmentState.LAPSED)
    return bool(oldest)


def _lease_queue_item(queue: Queue, rater: Rater, queue_item_id: int, lapsed_id: int | None) -> Assignment:
    if lapsed_id:
        assignment = Assignment.objects.get(pk=lapsed_id)
    else:
        assignment = Assignment(queue=queue, queue_item_id=queue_item_id, rater=rater)
        assignment.state = AssignmentState.LAPSED  # it holds no slot yet
        assignment.swapped = queue.pairs and secrets.choice([False, True])
    assignment.expires_at = timezone.now() + LEASE_DURATION
    set_assignment_state(assignment, AssignmentState.LEASED)
    return assignment
