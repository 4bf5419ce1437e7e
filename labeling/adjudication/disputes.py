"""Find the items on which raters disagree, in descending order of severity."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations
from typing import Literal, NamedTuple

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.shortcuts import get_object_or_404
from pydantic import Field

from cases.holdout import build_viewable_filter
from cases.models import Item
from evalcore.rubric_spec import CriterionSpec
from evalcore.schema import Id, InputSchema
from evalweb.bulk import iter_chunks
from evalweb.queries import iter_raw_rows
from labeling.adjudication.rater_labels import ItemCriterionKey
from labeling.models import Label, Ruling
from labeling.selectors import filter_current_labels, get_open_queue_items
from projects.access import Access, Permission


class DisputeFilter(InputSchema):
    queue_id: Id | None = None
    criterion_id: Id | None = None
    rater_id: Id | None = None
    status: Literal["open", "ruled"] = "open"
    reveal: bool = Field(False, description="Include items that you have yet to label, at the cost of blindness.")


class DisputeMatches(NamedTuple):
    subjects: list[ItemCriterionKey]
    held_back: int  # disputes hidden because the viewer may still label the item, or has not opened its holdout


def find_disputes(access: Access, filters: DisputeFilter) -> DisputeMatches:
    specs = {criterion.pk: criterion.spec for criterion in access.project.criteria.all()}
    scores: dict[ItemCriterionKey, dict[int, float | None]] = defaultdict(dict)
    labels = _filter_labels(access, filters).order_by("pk").values_list("item_id", "criterion_id", "rater_id", "score")
    for item_id, criterion_id, rater_id, score in iter_raw_rows(labels):
        scores[item_id, criterion_id][rater_id] = score
    # A ruling that is not blind is excluded from statistics, so it leaves the dispute open.
    ruled = set(Ruling.objects.filter(criterion_id__in=specs, blind=True).values_list("item_id", "criterion_id"))
    disputed = {
        subject: (compute_severity(specs[subject[1]], rater_scores.values()), len(rater_scores))
        for subject, rater_scores in scores.items()
        if len(set(rater_scores.values())) > 1
        and (subject in ruled) == (filters.status == "ruled")
        and (filters.rater_id is None or filters.rater_id in rater_scores)
    }
    hidden_ids = _find_hidden_item_ids(access, filters.reveal)
    worst_first = sorted(disputed, key=disputed.__getitem__, reverse=True)
    visible = [subject for subject in worst_first if subject[0] not in hidden_ids]
    return DisputeMatches(visible, len(disputed) - len(visible))


def select_disputed_items(access: Access, label_filter: Q) -> QuerySet[Label, int]:
    """Return the ids of items in an open dispute that `access` may rule on. `label_filter` selects the items."""
    if not access.has_permission(Permission.EDIT):
        return Label.objects.none().values_list("item", flat=True)
    rulings = Ruling.objects.filter(item=OuterRef("item"), criterion=OuterRef("criterion"), blind=True)
    labels = filter_current_labels(Label.objects.filter(label_filter)).filter(~Exists(rulings))
    # COUNT skips the null score of "not applicable", which the states' count covers.
    counts = labels.values("item", "criterion").annotate(
        score_count=Count("score", distinct=True), state_count=Count("state", distinct=True)
    )
    return counts.filter(Q(score_count__gt=1) | Q(state_count__gt=1)).values_list("item", flat=True)


def find_disputed_item_ids(access: Access, item_ids: Iterable[int]) -> set[int]:
    return {pk for ids in iter_chunks(item_ids) for pk in select_disputed_items(access, Q(item__in=ids))}


def compute_severity(criterion: CriterionSpec, scores: Iterable[float | None]) -> float:
    """Return the mean distance between pairs of `scores`, normalised to the range 0 to 1."""
    points = criterion.points if criterion.scale.has_mean else None
    return _compute_mean_distance(points, tuple(scores))


@lru_cache(maxsize=4096)
def _compute_mean_distance(points: tuple[float, ...] | None, scores: tuple[float | None, ...]) -> float:
    distances = [_compute_distance(points, first, second) for first, second in combinations(scores, 2)]
    return round(sum(distances) / len(distances), 9)


def _compute_distance(points: tuple[float, ...] | None, first: float | None, second: float | None) -> float:
    if first == second:
        return 0
    if first is None or second is None:
        return 0.5
    return abs(first - second) / (max(points) - min(points)) if points else 1


def _filter_labels(access: Access, filters: DisputeFilter) -> QuerySet[Label]:
    criteria = access.project.criteria.all()
    labels = Label.objects.all()
    if filters.criterion_id is not None:
        criteria = criteria.filter(pk=filters.criterion_id)
    if filters.queue_id is not None:
        queue = get_object_or_404(access.project.queues, pk=filters.queue_id)
        criteria = criteria.filter(rubric_versions=queue.rubric_version_id)
        labels = labels.filter(item__in=queue.items.values("item_id"))
    return labels.filter(criterion__in=criteria)


def _find_hidden_item_ids(access: Access, reveal: bool) -> set[int]:
    holdout_items = Item.objects.filter(run__in=access.project.runs.filter(holdout_cases__gt=0))
    unopened = set(holdout_items.exclude(build_viewable_filter(access)).values_list("pk", flat=True))
    to_label = get_open_queue_items(access.user).filter(queue__project=access.project)
    return unopened if reveal else unopened.union(to_label.values_list("item_id", flat=True))
