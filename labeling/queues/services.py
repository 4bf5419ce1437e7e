"""Create, update and delete queues, and withdraw items from them. A queue with submissions can only be closed."""

import random
from collections.abc import Sequence

from django.db import transaction
from django.db.models import F
from pydantic import Field

from cases.models import Item, Run, Split
from evalcore.errors import ConflictError, InputError, Problem, TooLargeError
from evalcore.schema import Id, InputSchema
from evalweb.bulk import insert_rows
from evalweb.deletion import purge_rows
from labeling.assignments.slots import credit_existing_labels, lock_queue
from labeling.draws import attach_criteria_to_draw, find_answered_item_ids, get_draw_copies
from labeling.models import AssignmentState, Draw, Queue, QueueItem
from labeling.queues.reconciliation import reconcile_assignments
from projects.access import Access
from projects.audit import record_audit_event
from projects.models import Project
from rubrics.models import RubricVersion

# Exceeds what a team will label, and still fits in one short transaction.
MAX_QUEUE_SIZE = 20_000
GOLD_SLOT_COUNT = 1_000_000


@transaction.atomic
def create_queue(
    access: Access,
    draw: Draw,
    rubric_version: RubricVersion,
    *,
    name: str = "",
    raters_per_item: int = 1,
    overlap: float = 1.0,
    gold_ids: Sequence[int] = (),
) -> Queue:
    """Create a queue of `draw`. `name` is visible to raters, so it should not identify a variant, judge or stratum."""
    item_ids = list(draw.items.filter(item__erased=False).order_by("item_id").values_list("item_id", flat=True))
    check_queue_size(len(item_ids))
    queue = Queue(
        project=access.project,
        name=name or f"Queue {access.project.queues.count() + 1}: {rubric_version.spec.name[:180]}",
        rubric_version=rubric_version,
        draw=draw,
        pairs=_has_pairs(draw),
        raters_per_item=raters_per_item,
        overlap=overlap,
        created_by=access.user,
    )
    check_rubric_applies(queue)
    queue.save()
    attach_criteria_to_draw(draw, queue.criteria)
    columns = ["queue_id", "item_id", "gold", "slot_count", "free_slot_count", "unfilled_slot_count"]
    insert_rows(QueueItem, columns, _build_queue_item_rows(queue, item_ids, gold_ids))
    credit_existing_labels(queue, queue.items.all())
    if draw.items.filter(item__case__split=Split.HOLDOUT).exists():
        record_audit_event(access, "holdout.queued", queue.name)
    return queue


def check_queue_size(size: int) -> None:
    if not size:
        raise InputError("There are no items to label.")
    if size > MAX_QUEUE_SIZE:
        raise TooLargeError(f"The queue would have {size:,} items; the limit is {MAX_QUEUE_SIZE:,}.")


def check_rubric_applies(queue: Queue) -> None:
    if not queue.criteria:
        reason = "pairs need a pairwise criterion" if queue.pairs else "single outputs cannot be compared"
        raise InputError(Problem(f"the rubric has no criterion for these items: {reason}", field="rubric"))


def _has_pairs(draw: Draw) -> bool:
    items = Item.objects.filter(draw_items__draw=draw)
    pairs = items.filter(output_b__isnull=False).exists()
    if pairs and items.filter(output_b__isnull=True).exists():
        raise InputError("A queue cannot mix single outputs and pairs.")
    return pairs


def _build_queue_item_rows(queue: Queue, item_ids: list[int], gold_ids: Sequence[int]) -> list[tuple[int, ...]]:
    """Return shuffled rows, so that the order reveals no stratum and every prefix is a random sample."""
    rng = random.Random(f"places {queue.draw.seed or queue.draw.pk}")
    overlap_ids = set(rng.sample(item_ids, round(queue.overlap * len(item_ids))))
    slot_counts = {item_id: queue.raters_per_item if item_id in overlap_ids else 1 for item_id in item_ids}
    slot_counts |= dict.fromkeys(gold_ids, GOLD_SLOT_COUNT)
    order = rng.sample(list(slot_counts), len(slot_counts))
    return [
        (queue.pk, item_id, slot_counts[item_id] == GOLD_SLOT_COUNT, *[slot_counts[item_id]] * 3) for item_id in order
    ]


class QueueUpdate(InputSchema):
    closed: bool | None = Field(None, description="A closed queue still accepts answers for its existing assignments.")
    rubric_version_id: Id | None = Field(
        None, description="If it adds a criterion, finished items return to their raters."
    )
    raters_per_item: int | None = Field(
        None, ge=1, le=100, description="Every item that has fewer raters gets this many."
    )


@transaction.atomic
def apply_queue_update(queue: Queue, update: QueueUpdate) -> Queue:
    queue = lock_queue(queue.pk)
    if update.closed is not None:
        queue.closed = update.closed
    if update.rubric_version_id is not None:
        _set_rubric_version(queue, update.rubric_version_id)
    if update.raters_per_item is not None:
        _add_raters(queue, update.raters_per_item)
    queue.save()
    return queue


def _add_raters(queue: Queue, rater_count: int) -> None:
    if rater_count < queue.raters_per_item:
        raise InputError(Problem(f"cannot be lowered from {queue.raters_per_item}", field="raters_per_item"))
    added_count = rater_count - F("slot_count")
    queue_items = queue.items.filter(slot_count__lt=rater_count, item__erased=False)
    queue_items.update(
        slot_count=rater_count,
        free_slot_count=F("free_slot_count") + added_count,
        unfilled_slot_count=F("unfilled_slot_count") + added_count,
    )
    queue.raters_per_item, queue.overlap = rater_count, 1


def _set_rubric_version(queue: Queue, version_id: int) -> None:
    version = queue.rubric_version.rubric.versions.filter(pk=version_id).first()
    if version is None:
        raise InputError(Problem("is not a version of this queue's rubric", field="rubric_version_id"))
    previous_criteria = set(queue.criteria)
    queue.rubric_version = version
    del queue.criteria
    check_rubric_applies(queue)
    if set(queue.criteria) - previous_criteria:
        attach_criteria_to_draw(queue.draw, queue.criteria)
    if set(queue.criteria) != previous_criteria:
        reconcile_assignments(queue)


def withdraw_erased_items(project: Project) -> None:
    """Remove the unfilled slots of erased items. Their labels remain."""
    erased = QueueItem.objects.filter(queue__project=project, item__erased=True, unfilled_slot_count__gt=0)
    for queue_id in list(erased.values_list("queue_id", flat=True).distinct()):
        with transaction.atomic():
            leased = lock_queue(queue_id).assignments.filter(state=AssignmentState.LEASED, queue_item__in=erased)
            leased.update(state=AssignmentState.LAPSED)
            erased.filter(queue_id=queue_id).update(
                slot_count=F("slot_count") - F("unfilled_slot_count"), free_slot_count=0, unfilled_slot_count=0
            )


@transaction.atomic
def withdraw_run(run: Run) -> None:
    """Remove the items of `run` from every queue, with their assignments."""
    queue_items = QueueItem.objects.filter(item__run=run)
    for queue_id in sorted(queue_items.values_list("queue_id", flat=True).distinct()):
        lock_queue(queue_id)
    purge_rows(queue_items)


def is_queue_unused(queue: Queue) -> bool:
    """Return whether no rater has submitted to `queue`. Credited assignments have no `finished_at`."""
    return not queue.assignments.filter(finished_at__isnull=False).exists()


@transaction.atomic
def delete_queue(access: Access, queue: Queue) -> None:
    queue = lock_queue(queue.pk)
    if not is_queue_unused(queue):
        raise ConflictError(f"Queue {queue.name!r} has submissions, so it cannot be deleted. Close it instead.")
    draw = queue.draw
    queue.delete()
    if not draw.queues.exists():
        for draw_copy in get_draw_copies(draw):
            if not _is_fully_answered(draw_copy):
                draw_copy.delete()
    record_audit_event(access, "queue.deleted", queue.name)


def _is_fully_answered(draw: Draw) -> bool:
    """Return whether every pick has a blind answer. Otherwise the answered picks are not a random sample."""
    picked_ids = set(draw.items.filter(probability__isnull=False).values_list("item", flat=True))
    criterion_ids = list(draw.criteria.values_list("pk", flat=True))
    return bool(picked_ids and criterion_ids) and all(
        picked_ids <= find_answered_item_ids(draw.pk, pk) for pk in criterion_ids
    )
