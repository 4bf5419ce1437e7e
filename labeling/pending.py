"""Find the drawn items that are pending a rater, as opposed to answered or missing."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import takewhile

from django.db.models import Exists, OuterRef, Q

from evalweb.queries import iter_raw_rows
from labeling.models import Assignment, AssignmentState, Draw, Label, Queue, QueueItem, Ruling


def find_pending_item_ids(criterion_ids: Mapping[Draw, Collection[int]]) -> dict[tuple[int, int], set[int]]:
    """Return the items that each draw's queue has not reached, by draw id and criterion id.

    A queue's order is random, so the part that raters have worked through is a random sample. An answer
    further on, such as an imported label, counts once the queue gets there. A draw without a queue has
    no pending items.
    """
    # The copies that `labeling.draws` makes of a draw share its seed and its creation time.
    queues = Queue.objects.filter(
        draw__created_at__in={draw.created_at for draw in criterion_ids},
        project__in={draw.project_id for draw in criterion_ids},
    )
    queue_ids = {(seed, time): pk for pk, seed, time in queues.values_list("pk", "draw__seed", "draw__created_at")}
    # A queue with every slot filled has no pending item, unless a criterion was removed from it.
    unfinished = QueueItem.objects.filter(queue=OuterRef("pk")).filter(
        Q(unfilled_slot_count__gt=0) | Q(item__erased=True)
    )
    unfinished_ids = set(queues.filter(Exists(unfinished)).values_list("pk", flat=True))
    current_criteria = set(queues.values_list("pk", "rubric_version__members"))
    for draw, draw_criterion_ids in criterion_ids.items():
        queue_id = queue_ids.get((draw.seed, draw.created_at))
        if queue_id and any((queue_id, pk) not in current_criteria for pk in draw_criterion_ids):
            unfinished_ids.add(queue_id)
    orders: dict[int, list[tuple[int, int]]] = defaultdict(list)
    erased_ids = set()
    queue_items = QueueItem.objects.filter(queue__in=unfinished_ids).order_by("pk")
    for queue_id, pk, item_id, erased in iter_raw_rows(queue_items.values_list("queue", "pk", "item", "item__erased")):
        orders[queue_id].append((pk, item_id))
        if erased:
            erased_ids.add(item_id)
    last_reached, bypassed = _read_assignments(unfinished_ids)
    answered_ids: dict[int, set[int]] = defaultdict(set)
    for model in (Label, Ruling):
        answers = model.objects.filter(item__in=queue_items.values("item"))
        for criterion_id, item_id in iter_raw_rows(answers.values_list("criterion", "item")):
            answered_ids[criterion_id].add(item_id)
    pending = {}
    for draw, draw_criterion_ids in criterion_ids.items():
        queue_id = queue_ids.get((draw.seed, draw.created_at), 0)
        reached = {item_id for pk, item_id in orders[queue_id] if pk <= last_reached[queue_id]}
        remaining = [item_id for pk, item_id in orders[queue_id] if pk > last_reached[queue_id]]
        for criterion_id in draw_criterion_ids:
            answered = answered_ids[criterion_id]
            attempted = {item_id for pk, item_id in orders[queue_id] if pk in bypassed or item_id in answered}
            pending[draw.pk, criterion_id] = _find_pending(reached, remaining, attempted, erased_ids)
    return pending


def _find_pending(reached: set[int], remaining: list[int], attempted: set[int], erased: set[int]) -> set[int]:
    """Extend `reached` along `ahead` while items are `attempted`, stepping over the `erased` between them."""
    prefix = list(takewhile(lambda item_id: item_id in attempted or item_id in erased, remaining))
    while prefix and prefix[-1] not in attempted:
        prefix.pop()
    return (reached - attempted - erased).union(remaining[len(prefix) :])


def _read_assignments(queue_ids: Collection[int]) -> tuple[dict[int, int], set[int]]:
    """Return each queue's last item that a rater finished, and those that one bypassed, as queue item ids.

    A rater bypasses an item by skipping it, or by leaving it unanswered and answering a later one.
    """
    assignments = Assignment.objects.filter(queue__in=queue_ids).order_by("-queue_item_id")
    last_reached: dict[int, int] = defaultdict(int)
    bypassed, advanced_raters = set(), set()
    rows = assignments.values_list("queue", "queue_item", "rater", "state", "finished_at")
    for queue_id, queue_item_id, rater_id, state, finished_at in iter_raw_rows(rows):
        if state == AssignmentState.SKIPPED or (
            state != AssignmentState.DONE and (queue_id, rater_id) in advanced_raters
        ):
            bypassed.add(queue_item_id)
        # An assignment credited for earlier labels has no `finished_at`.
        if finished_at and state in (AssignmentState.DONE, AssignmentState.SKIPPED):
            last_reached[queue_id] = max(last_reached[queue_id], queue_item_id)
            if state == AssignmentState.DONE:
                advanced_raters.add((queue_id, rater_id))
    return last_reached, bypassed
