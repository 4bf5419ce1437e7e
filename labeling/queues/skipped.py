"""List and settle the items of a queue that raters left without a blind answer."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from pydantic import Field

from cases.exposures import has_seen_judge_score
from cases.holdout import build_viewable_filter
from evalcore.errors import ConflictError, InputError, Problem
from evalcore.schema import Id, ResponseSchema
from labeling.adjudication.services import RulingRequest, find_exposed_item_ids, get_item_and_criterion, store_ruling
from labeling.assignments.slots import lock_queue
from labeling.models import Assignment, AssignmentState, Label, Queue, QueueItem, Ruling
from projects.access import Access


class UnsettledItem(ResponseSchema):
    item_id: int
    criterion_id: int
    criterion: str


class UnsettledItemList(ResponseSchema):
    results: list[UnsettledItem] = Field(description="One entry for each item and criterion that you can settle.")
    exposed: int = Field(description="Further items, whose judge scores you have seen. They need another person.")
    held_back: int = Field(description="Further items in an unopened holdout.")

    @property
    def item_count(self) -> int:
        return len({entry.item_id for entry in self.results})


class SettlementRequest(RulingRequest):
    item_id: Id
    criterion_id: Id


def list_unsettled_items(access: Access, queue: Queue) -> UnsettledItemList:
    """Return the skipped or non-blind items of `queue` that lack a blind label or ruling, in queue order."""
    entries, exposed, held_back = [], set(), set()
    for criterion in queue.criteria:
        queue_items = _filter_unsettled(queue, criterion.pk)
        visible = set(queue_items.filter(build_viewable_filter(access, "item__case__")).values_list("pk", flat=True))
        item_ids = dict(queue_items.values_list("pk", "item"))
        exposed_ids = find_exposed_item_ids(access, item_ids.values())
        for pk, item_id in item_ids.items():
            if pk not in visible:
                held_back.add(pk)
            elif item_id in exposed_ids:
                exposed.add(pk)
            else:
                entries.append((pk, UnsettledItem(item_id=item_id, criterion_id=criterion.pk, criterion=criterion.key)))
    results = [entry for _, entry in sorted(entries, key=lambda pair: pair[0])]
    return UnsettledItemList(results=results, exposed=len(exposed), held_back=len(held_back))


@transaction.atomic
def settle_item(access: Access, queue: Queue, settlement: SettlementRequest) -> None:
    """Store `settlement` as a blind ruling. Once every criterion has an answer, the item leaves the queue."""
    lock_queue(queue.pk)
    item, criterion = get_item_and_criterion(access, settlement.item_id, settlement.criterion_id)
    if criterion not in queue.criteria:
        raise InputError(Problem(f"{criterion.pk} is not a criterion of this queue", field="criterion_id"))
    queue_item = _filter_unsettled(queue, criterion.pk).filter(item=item).first()
    if queue_item is None:
        raise ConflictError(f"Item {item.pk} is not skipped in this queue, or already has an answer.")
    if has_seen_judge_score(access.user, item):
        raise ConflictError(f"You have seen a judge's score for item {item.pk}, so another person must settle it.")
    store_ruling(access, item, criterion, settlement)
    if not any(
        _filter_unsettled(queue, queue_criterion.pk).filter(item=item).exists() for queue_criterion in queue.criteria
    ):
        queue_item.free_slot_count = 0
        queue_item.unfilled_slot_count = queue_item.assignments.filter(state=AssignmentState.LEASED).count()
        queue_item.save(update_fields=["free_slot_count", "unfilled_slot_count"])


def _filter_unsettled(queue: Queue, criterion_id: int) -> QuerySet[QueueItem]:
    finished = Assignment.objects.filter(queue=queue, state__in=[AssignmentState.DONE, AssignmentState.SKIPPED])
    queue_items = queue.items.filter(pk__in=finished.values("queue_item"), gold=False, item__erased=False)
    for model in (Label, Ruling):
        answers = model.objects.filter(item=OuterRef("item"), criterion=criterion_id, blind=True)
        queue_items = queue_items.filter(~Exists(answers))
    return queue_items
