from collections.abc import Iterable

from django.shortcuts import get_object_or_404
from pydantic import Field

from cases.exposures import filter_exposed, has_seen_judge_score
from cases.holdout import require_viewable
from cases.models import Item
from evalcore.errors import InputError, Problem
from evalcore.schema import InputSchema
from evalweb.bulk import iter_chunks
from labeling.adjudication.rater_labels import record_label_exposures
from labeling.assignments.submissions import MAX_NOTE_LENGTH
from labeling.levels import convert_level_to_score, get_label_state
from labeling.models import Ruling
from projects.access import Access
from rubrics.models import Criterion


class RulingRequest(InputSchema):
    level: str | None = Field(description="Null for not applicable.")
    note: str = Field("", max_length=MAX_NOTE_LENGTH)


def get_item_and_criterion(access: Access, item_id: int, criterion_id: int) -> tuple[Item, Criterion]:
    item = get_object_or_404(
        Item.objects.filter_by_project(access.project).select_related("case", "output", "output_b"), pk=item_id
    )
    require_viewable(access, item.case)
    return item, get_object_or_404(access.project.criteria, pk=criterion_id)


def find_exposed_item_ids(access: Access, item_ids: Iterable[int]) -> set[int]:
    """Return the items on which a ruling by `access` would not be blind, and so would not count."""
    return {
        pk
        for ids in iter_chunks(item_ids)
        for pk in filter_exposed(Item.objects.filter(pk__in=ids), access.user.pk).values_list("pk", flat=True)
    }


def store_ruling(access: Access, item: Item, criterion: Criterion, ruling_request: RulingRequest) -> Ruling:
    """Append a ruling, unless it equals the current one. Labels and earlier rulings are unchanged."""
    if criterion.spec.scale.is_pairwise != (item.output_b_id is not None):
        raise InputError(Problem("must be pairwise if and only if the item is a pair", field="criterion"))
    score = convert_level_to_score(criterion.spec, ruling_request.level, "level")
    note = ruling_request.note.strip()
    current = item.rulings.filter(criterion=criterion).order_by("pk").last()
    blind = not has_seen_judge_score(access.user, item)
    if current and (current.score, current.note) == (score, note) and (current.blind or not blind):
        return current
    record_label_exposures(access, [(item.pk, criterion.pk)])
    return item.rulings.create(
        criterion=criterion, user=access.user, state=get_label_state(score), score=score, note=note, blind=blind
    )
