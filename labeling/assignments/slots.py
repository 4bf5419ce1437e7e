"""Keep each queue item's slot counts consistent with its assignments. Callers hold the queue's lock."""

from collections import Counter

from django.db import connection
from django.db.models import Count, F, Q, QuerySet

from evalcore.errors import NotFoundError
from evalweb.bulk import insert_rows, iter_chunks
from labeling.models import Assignment, AssignmentState, Label, Queue, QueueItem, Rater

_SLOT_HOLDING_STATES = (AssignmentState.LEASED, AssignmentState.DONE)
_NOT_BLIND_REASON = "Labelled before, but not blind"


def lock_queue(queue_id: int) -> Queue:
    """Lock the queue's row to serialise changes to its assignments. On SQLite, the transaction is the lock."""
    if queue := find_and_lock_queue(pk=queue_id):
        return queue
    raise NotFoundError("This queue has been deleted.")


def find_and_lock_queue(**lookups: int) -> Queue | None:
    queues = Queue.objects.select_for_update(of=["self"], no_key=True).select_related("rubric_version")
    return next(iter(queues.filter(**lookups)), None)


def set_assignment_state(assignment: Assignment, state: AssignmentState) -> None:
    """Set `assignment.state`, update the queue item's slot counts, and save the assignment."""
    free_delta = (assignment.state in _SLOT_HOLDING_STATES) - (state in _SLOT_HOLDING_STATES)
    unfilled_delta = (assignment.state == AssignmentState.DONE) - (state == AssignmentState.DONE)
    if free_delta or unfilled_delta:
        _adjust_slot_counts(assignment.queue_item_id, 0, free_delta, unfilled_delta)
    assignment.state = state
    assignment.save()


def add_slot(queue_item_id: int) -> None:
    _adjust_slot_counts(queue_item_id, 1, 1, 1)


def _adjust_slot_counts(queue_item_id: int, total_delta: int, free_delta: int, unfilled_delta: int) -> None:
    with connection.cursor() as cursor:  # raw SQL, because every labelling request runs it
        cursor.execute(
            "UPDATE labeling_queueitem SET slot_count = slot_count + %s, free_slot_count = free_slot_count + %s, "
            "unfilled_slot_count = unfilled_slot_count + %s WHERE id = %s",
            [total_delta, free_delta, unfilled_delta, queue_item_id],
        )


def credit_existing_labels(queue: Queue, queue_items: QuerySet[QueueItem], rater: Rater | None = None) -> bool:
    """Create assignments for members who have labelled every criterion of `queue_items`. Return whether any was.

    Blind labels fill a slot. Other labels count as a skip, which leaves the slot free for a blind label. Imported and
    simulated raters fill no slot.
    """
    labels = Label.objects.filter(item__in=queue_items.values("item_id"), criterion__in=queue.criteria)
    labels = labels.filter(rater=rater) if rater else labels.filter(rater__user__isnull=False)
    label_counts = labels.values_list("item_id", "rater_id").annotate(
        count=Count("criterion", distinct=True), counting=Count("criterion", distinct=True, filter=Q(blind=True))
    )
    complete = list(label_counts.filter(count=len(queue.criteria)))
    if not complete:
        return False
    by_item_id = {queue_item.item_id: queue_item for queue_item in queue_items}
    filled: Counter[int] = Counter()
    rows = []
    for item_id, rater_id, criterion_count, blind_count in complete:
        queue_item = by_item_id[item_id]
        if blind_count < criterion_count:
            rows.append((queue.pk, queue_item.pk, rater_id, AssignmentState.SKIPPED.value, _NOT_BLIND_REASON))
        elif filled[queue_item.pk] < queue_item.free_slot_count:
            filled[queue_item.pk] += 1
            rows.append((queue.pk, queue_item.pk, rater_id, AssignmentState.DONE.value, ""))
    insert_rows(Assignment, ["queue_id", "queue_item_id", "rater_id", "state", "skip_reason"], rows)
    for count in set(filled.values()):
        for ids in iter_chunks(pk for pk in filled if filled[pk] == count):
            QueueItem.objects.filter(pk__in=ids).update(
                free_slot_count=F("free_slot_count") - count, unfilled_slot_count=F("unfilled_slot_count") - count
            )
    return bool(rows)
