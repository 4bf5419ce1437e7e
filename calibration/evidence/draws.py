"""Load stored random draws and convert them to sampling rounds."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet

from calibration.evidence.arrays import ItemArrays
from calibration.evidence.row_arrays import MAX_INLINE_IDS, build_id_range_filter, find_indices
from cases.models import Run
from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.round_weights import PRELABELLED_STRATUM, SamplingRound
from evalweb.queries import iter_raw_rows
from labeling.models import Draw, DrawItem, Label
from labeling.pending import find_pending_item_ids


@dataclass(frozen=True, eq=False)
class StoredDraw:
    draw: Draw
    item_ids: Ints
    probabilities: Floats
    strata: np.ndarray
    pending: dict[int, Flags]  # by criterion id, with one flag for each of `item_ids`


def read_draws(runs: QuerySet[Run], criterion_ids: Collection[int]) -> list[StoredDraw]:
    """Return the random draws from `runs` that asked any of `criterion_ids`, oldest first."""
    draws = Draw.objects.filter(runs__in=runs.values("pk"))
    links = Draw.criteria.through.objects.filter(draw__in=draws, criterion__in=criterion_ids)
    criteria_by_draw: dict[int, list[int]] = defaultdict(list)
    for draw_id, criterion_id in links.values_list("draw", "criterion"):
        criteria_by_draw[draw_id].append(criterion_id)
    by_draw = {
        draw: criteria_by_draw[draw.pk] for draw in Draw.objects.filter(pk__in=list(criteria_by_draw)).order_by("pk")
    }
    pending = find_pending_item_ids(by_draw)
    picks = DrawItem.objects.filter(draw__in=list(criteria_by_draw), probability__isnull=False)
    picks = picks.exclude(stratum=PRELABELLED_STRATUM).order_by("draw", "item")
    rows = defaultdict(list)
    for row in iter_raw_rows(picks.values_list("draw", "item", "probability", "stratum")):
        rows[row[0]].append(row)
    stored = []
    for draw in by_draw:
        if rows[draw.pk]:
            _, item_ids, probabilities, strata = map(np.array, zip(*rows[draw.pk], strict=True))
            flags = {pk: np.isin(item_ids, list(pending[draw.pk, pk])) for pk in criteria_by_draw[draw.pk]}
            stored.append(StoredDraw(draw, item_ids, probabilities, strata, flags))
    return stored


def read_picked_rows(items: ItemArrays, criterion_id: int) -> Ints:
    """Return the indices of the `items` that were queued by hand for `criterion_id`.

    An item whose label was imported before it was queued is left out: picking it did not select that label.
    """
    earlier_imports = Label.objects.filter(
        item=OuterRef("item"), criterion=criterion_id, blind=True, batch__created_at__lt=OuterRef("draw__created_at")
    )
    picks = DrawItem.objects.filter(draw__criteria=criterion_id, probability=None)
    picks = picks.filter(build_id_range_filter(items), Q(draw__batch__isnull=False) | ~Exists(earlier_imports))
    return np.flatnonzero(np.isin(items.id, list(picks.values_list("item", flat=True))))


def select_reached_item_ids(draws: list[StoredDraw]) -> QuerySet:
    """Return a subquery of item ids that includes every pick of `draws` that is not pending."""
    reached = {pk for each in draws for pending in each.pending.values() for pk in each.item_ids[~pending].tolist()}
    picks = DrawItem.objects.filter(draw__in=[each.draw.pk for each in draws])
    return (picks.filter(item__in=reached) if len(reached) <= MAX_INLINE_IDS else picks).values("item")


def build_rounds(draws: list[StoredDraw], items: ItemArrays) -> dict[int, list[SamplingRound]]:
    """Return the rounds of each criterion id, restricted to `items`."""
    rounds: dict[int, list[SamplingRound]] = defaultdict(list)
    for stored in draws:
        rows = find_indices(items.id, stored.item_ids)
        if (loaded := rows >= 0).any():
            frame = np.isin(items.id, np.append(stored.draw.population_ids, stored.item_ids))
            for criterion_id, pending in stored.pending.items():
                draw = SamplingRound(frame, rows, stored.probabilities, stored.strata, rows[pending & loaded])
                rounds[criterion_id].append(draw.select_picks(loaded))
    return rounds
