"""Break down a judge's disagreement by slice and by item."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.schemas import Disagreement, SliceDisagreement, SliceKind
from calibration.evidence.arrays import CategoricalColumn
from evalcore.rubric_spec import CriterionSpec
from evalcore.stats import effects
from evalcore.stats.aggregation import Flags, Floats, Ints
from evalcore.stats.multiplicity import apply_holm

MIN_SLICE_SIZE = 10
MAX_SLICES_PER_KIND = 30
LENGTH_BAND_COUNT = 3


class SliceMask(NamedTuple):
    by: SliceKind
    name: str
    members: Flags  # aligned with `PairedRatings.rows`


def list_slice_masks(paired: PairedRatings) -> list[SliceMask]:
    """Return the slices with at least `MIN_SLICE_SIZE` items, except any that contains every item."""
    items, size = paired.evidence.items, len(paired.rows)
    levels = [
        SliceMask("level", name, paired.human_answers[:, index] > 0)
        for index, name in enumerate(paired.criterion.names)
    ]
    groups = [
        *_slice_by_column("category", items.category[paired.rows]),
        *_slice_by_column("system", items.system[paired.rows]),
        *levels,
        *_slice_by_length(items.length[paired.rows] + np.nan_to_num(items.length_b[paired.rows])),
    ]
    return [group for group in groups if MIN_SLICE_SIZE <= group.members.sum() < size]


def compute_slice_disagreements(paired: PairedRatings) -> list[SliceDisagreement]:
    groups, distances = list_slice_masks(paired), paired.distances
    p_values = [effects.compute_group_p_value(paired.sampler, distances, group.members) for group in groups]
    weak = apply_holm(np.array(p_values))
    limits = (0.0, len(paired.criterion.points) - 1.0 if paired.is_ordinal else 1.0)
    return [
        SliceDisagreement(
            by=by,
            name=name,
            disagreement=effects.estimate_mean(
                paired.evidence.build_resampler(paired.rows[members]), distances[members], limits, (0, 1)
            ),
            weak=is_weak,
        )
        for (by, name, members), is_weak in zip(groups, weak.tolist(), strict=True)
    ]


def sort_by_disagreement(paired: PairedRatings, mask: Flags) -> Ints:
    """Return the indices of `mask` by descending distance, breaking ties by how many raters dissent."""
    indices = np.flatnonzero(mask)
    rows = paired.rows[indices]
    dissent = (paired.evidence.counts[rows] * (1 - 2 * paired.judge_answers[indices])).sum(axis=1)
    return indices[np.lexsort((-dissent, -paired.distances[indices]))]


def list_disagreements(paired: PairedRatings, limit: int) -> list[Disagreement]:
    return [
        build_disagreement(paired, paired.rows[index], paired.distances[index])
        for index in sort_by_disagreement(paired, paired.distances > 0)[:limit]
    ]


def build_disagreement(paired: PairedRatings, row: int, distance: float) -> Disagreement:
    evidence, judge, criterion = paired.evidence, paired.judge, paired.criterion
    fallback = "error" if judge.failed[row] else "no score"
    judge_answer = _format_answer(judge.answer[row], criterion) or fallback
    if paired.is_ordinal and judge.scored[row] and judge.mean[row] not in criterion.points:
        judge_answer += f" ({judge.mean[row]:.3g})"
    return Disagreement(
        output_id=evidence.items.key[row],
        item_id=evidence.items.id[row] if evidence.criterion_id else None,
        people=_format_answer(evidence.answer[row], criterion),
        judge=judge_answer,
        miss=distance,
    )


def _format_answer(answer: Floats, criterion: CriterionSpec) -> str:
    return " or ".join(criterion.names[level] for level in np.flatnonzero(answer))


def _slice_by_column(by: SliceKind, column: CategoricalColumn) -> Iterator[SliceMask]:
    for code in np.sort(np.argsort(-np.bincount(column.codes), kind="stable")[:MAX_SLICES_PER_KIND]):
        if column.names[code]:
            yield SliceMask(by, column.names[code], column.codes == code)


def _slice_by_length(length: Floats) -> Iterator[SliceMask]:
    known = length[~np.isnan(length)]
    if not len(known):
        return
    edges = np.unique(np.quantile(known, np.linspace(0, 1, LENGTH_BAND_COUNT + 1)[1:], method="lower"))
    for lower, upper in zip([-1, *edges], edges, strict=False):
        members = (length > lower) & (length <= upper)
        bounds = dict.fromkeys(f"{end:,.0f}" for end in (length[members].min(), upper))
        yield SliceMask("length", f"{' to '.join(bounds)} characters", members)
