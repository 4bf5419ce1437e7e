"""Record how items were sampled, and for which criteria. Estimates depend on the recorded inclusion probabilities."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from cases.models import ImportBatch, Item
from evalcore.errors import InputError
from evalcore.stats.round_weights import PRELABELLED_STRATUM
from evalweb.bulk import insert_rows, iter_chunks
from labeling.models import Draw, DrawItem, DrawMethod, Label, Ruling
from projects.models import Project
from rubrics.models import Criterion


class DrawPick(NamedTuple):
    item_id: int
    probability: float | None = None  # inclusion probability; None if the item was not drawn at random
    stratum: str = ""


def record_draw(
    project: Project,
    picks: Sequence[DrawPick],
    *,
    method: str,
    seed: int | None = None,
    population_ids: Iterable[int] = (),
    run_ids: Iterable[int] = (),
    batch: ImportBatch | None = None,
) -> Draw:
    """Store a draw of `picks` from `population_ids`. `run_ids` are the runs that contain the population."""
    # An import's own run is unpublished until `batch` is published.
    items = Item.objects.filter(run__project=project) if batch else Item.objects.filter_by_project(project)
    runs = _find_run_ids(items, [pick.item_id for pick in picks]) | set(run_ids)
    frame = array("q", population_ids)
    with transaction.atomic():
        draw = Draw.objects.create(
            project=project, method=method, seed=seed, population=len(frame), frame=frame.tobytes(), batch=batch
        )
        draw.runs.set(runs)
        columns = ["draw_id", "item_id", "probability", "stratum"]
        insert_rows(DrawItem, columns, ((draw.pk, *pick) for pick in picks))
    return draw


def _find_run_ids(items: QuerySet[Item], item_ids: list[int]) -> set[int]:
    run_ids_by_item: dict[int, int] = {}
    for ids in iter_chunks(item_ids):
        run_ids_by_item.update(items.filter(pk__in=ids).values_list("pk", "run_id"))
    if unknown := [item_id for item_id in item_ids if item_id not in run_ids_by_item]:
        raise InputError(f"This project has no item with the id {unknown[0]}.")
    if len(run_ids_by_item) < len(item_ids):
        raise InputError("An item is listed more than once.")
    return set(run_ids_by_item.values())


def attach_criteria_to_draw(draw: Draw, criteria: Iterable[Criterion]) -> None:
    """Attach `criteria` to `draw`, or to a copy that has previously labelled items as a separate stratum.

    Those items may have been hand-picked, and would be most of the answers until the queue is finished.
    """
    attached = set(Criterion.objects.filter(draws__in=get_draw_copies(draw)))
    drawn = draw.items.filter(probability__isnull=False).order_by("item")
    picks = [DrawPick(*row) for row in drawn.values_list("item", "probability", "stratum")]
    frame = frozenset(draw.population_ids)
    groups: dict[frozenset[int], list[Criterion]] = defaultdict(list)
    for criterion in criteria:
        if criterion not in attached:
            answered_ids = frame.intersection(find_answered_item_ids(draw.pk, criterion.pk) if picks else ())
            # If every pick is already answered, the sample is complete and needs no copy.
            has_unanswered = any(pick.item_id not in answered_ids for pick in picks)
            groups[answered_ids if has_unanswered else frozenset()].append(criterion)
    for answered_ids, group in groups.items():
        (_copy_draw(draw, picks, frame, answered_ids) if answered_ids else draw).criteria.add(*group)


def get_draw_copies(draw: Draw) -> QuerySet[Draw]:
    """Return `draw` and its copies, which share its `seed` and `created_at`."""
    return Draw.objects.filter(project=draw.project_id, seed=draw.seed, created_at=draw.created_at)


def find_answered_item_ids(draw_id: int, criterion_id: int) -> set[int]:
    """Return the items of the draw's runs that have a blind label or ruling for `criterion_id`."""
    lookups = {"criterion": criterion_id, "item__run__draws": draw_id, "blind": True}
    labels, rulings = (model.objects.filter(**lookups).values_list("item", flat=True) for model in (Label, Ruling))
    return {*labels, *rulings}


def _copy_draw(draw: Draw, picks: list[DrawPick], frame: frozenset[int], answered_ids: frozenset[int]) -> Draw:
    population_ids, new_picks = (frame - answered_ids, [pick for pick in picks if pick.item_id not in answered_ids])
    if draw.method == DrawMethod.RANDOM:
        new_picks = [pick._replace(probability=len(new_picks) / len(population_ids)) for pick in new_picks]
    copy = record_draw(
        draw.project,
        new_picks + [pick._replace(stratum=PRELABELLED_STRATUM) for pick in picks if pick.item_id in answered_ids],
        method=draw.method,
        seed=draw.seed,
        population_ids=sorted(population_ids),
        run_ids=draw.runs.values_list("pk", flat=True),
    )
    Draw.objects.filter(pk=copy.pk).update(created_at=draw.created_at)
    return copy
