"""Recompute a queue's assignments from the stored labels after its criteria change."""

from collections import defaultdict
from datetime import timedelta

from django.db.models import Count
from django.utils import timezone

from evalweb.bulk import iter_chunks
from labeling.models import Assignment, AssignmentState, Label, Queue, QueueItem
from labeling.raters import get_active_raters

# How long an item that gained a criterion is reserved for the rater who answered the other criteria.
REOPENED_LEASE_DURATION = timedelta(days=3)


def reconcile_assignments(queue: Queue) -> None:
    """An assignment is done if its rater has labelled every criterion. The caller holds the queue's lock.

    Other done or leased assignments are leased while their rater is active and a slot is free, and lapse otherwise.
    """
    complete_pairs = _find_complete_pairs(queue)
    active_rater_ids = set(get_active_raters(queue.project_id).values_list("pk", flat=True))
    assignments = queue.assignments.filter(queue_item__item__erased=False).exclude(state=AssignmentState.SKIPPED)
    assignments_by_item = defaultdict(list)
    for row in assignments.order_by("pk").values_list("pk", "queue_item_id", "rater_id", "state", named=True):
        assignments_by_item[row.queue_item_id].append(row)

    ids_by_state, ids_by_counts = defaultdict(list), defaultdict(list)
    for queue_item_id, item_id, slot_count in queue.items.values_list("pk", "item_id", "slot_count"):
        if not (rows := assignments_by_item.get(queue_item_id)):
            continue
        done_count = sum((item_id, row.rater_id) in complete_pairs for row in rows)
        slot_count = max(slot_count, done_count)
        free_count = slot_count - done_count
        for row in rows:
            if (item_id, row.rater_id) in complete_pairs:
                state = AssignmentState.DONE
            elif row.state != AssignmentState.LAPSED and row.rater_id in active_rater_ids and free_count:
                state, free_count = AssignmentState.LEASED, free_count - 1
            else:
                state = AssignmentState.LAPSED
            if state != row.state:
                ids_by_state[state].append(row.pk)
        ids_by_counts[slot_count, free_count, slot_count - done_count].append(queue_item_id)

    expires_at = timezone.now() + REOPENED_LEASE_DURATION
    for state, assignment_ids in ids_by_state.items():
        for ids in iter_chunks(assignment_ids):
            Assignment.objects.filter(pk__in=ids).update(state=state, expires_at=expires_at)
    for (slot_count, free_count, missing_count), queue_item_ids in ids_by_counts.items():
        for ids in iter_chunks(queue_item_ids):
            QueueItem.objects.filter(pk__in=ids).update(
                slot_count=slot_count, free_slot_count=free_count, unfilled_slot_count=missing_count
            )


def _find_complete_pairs(queue: Queue) -> set[tuple[int, int]]:
    """Return each `(item_id, rater_id)` that has a label for every criterion of `queue`."""
    labels = Label.objects.filter(item__in=queue.items.values("item_id"), criterion__in=queue.criteria)
    counts = labels.values_list("item_id", "rater_id").annotate(count=Count("criterion", distinct=True))
    return {(item_id, rater_id) for item_id, rater_id, _ in counts.filter(count=len(queue.criteria))}
