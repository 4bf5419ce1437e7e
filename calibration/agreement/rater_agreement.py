"""Inter-rater agreement."""

from dataclasses import replace

import numpy as np

from calibration.agreement.schemas import RaterAgreement, RaterLabelCount, RaterPairAgreement
from calibration.evidence.arrays import Evidence, LabelArrays
from evalcore.stats.aggregation import Ints, compute_item_means, find_nearest_levels
from evalcore.stats.agreement_intervals import Crosstab, estimate_interrater_alpha, estimate_interrater_kappa
from evalcore.stats.interval import IntervalEstimate

# Many raters form thousands of pairs. Only those with the most shared items are reported.
MAX_PAIRS = 100
# The minimum sample for `rubric_needs_work`.
MIN_SHARED_ITEMS = 10
# A rater with at least this share of their labels on items that got extra labels is a dedicated tie-breaker.
TIE_BREAKER_SHARE = 0.8


def compute_rater_agreement(evidence: Evidence, threshold: float, max_pairs: int = MAX_PAIRS) -> RaterAgreement:
    blind, is_ordinal = evidence.filter_blind(), evidence.criterion.scale.is_graded
    is_shared = blind.counts.sum(axis=1) > 1
    blind = blind.select_items(blind.items.deduplicate(blind.labelled, preferred=is_shared))
    shared = np.flatnonzero(blind.counts.sum(axis=1) > 1)
    if len(shared) < 2:
        subject = "Only one item was" if len(shared) else "No item was"
        alpha = kappa = IntervalEstimate.make_undefined(f"{subject} labelled by two or more raters.", len(shared))
    else:
        sampler = blind.build_resampler(shared)
        alpha = estimate_interrater_alpha(sampler, blind.counts[shared], is_ordinal)
        independent = exclude_tie_breakers(blind)
        pair = build_sole_pair_crosstab(independent, shared)
        kappa = pair.kappa if pair else estimate_interrater_kappa(sampler, independent.counts[shared], is_ordinal)
    return RaterAgreement(
        krippendorff_alpha=alpha,
        kappa=kappa,
        rubric_needs_work=kappa.value is not None and kappa.value < threshold and kappa.n >= MIN_SHARED_ITEMS,
        counts=_count_labels_by_rater(evidence),
        rulings=np.count_nonzero(~np.isnan(evidence.rulings)),
        rulings_not_blind=evidence.non_blind_ruling_count,
        pairs=[_compute_pair_agreement(blind, *labels) for labels in _find_shared_labels(blind.labels, max_pairs)],
    )


def exclude_tie_breakers(evidence: Evidence) -> Evidence:
    """Drop the labels beyond the number that every shared item has, if disputed items got more of them.

    A tie-breaker usually sides with one rater, so pooling that label adds agreement to disputed items only.
    Labels are kept in the order given, with dedicated tie-breakers last, since a file's rows have any order.
    """
    labels = evidence.labels
    label_counts = np.bincount(labels.item, minlength=len(evidence.items))
    is_shared = label_counts > 1
    base_count = label_counts[is_shared].min(initial=len(labels.item))
    has_extra = label_counts > base_count
    if not has_extra.any():
        return evidence
    on_shared = labels[is_shared[labels.item]]
    extra_shares = compute_item_means(on_shared.rater, has_extra[on_shared.item].astype(float), len(evidence.raters))
    order = np.lexsort((labels.id, extra_shares[labels.rater] >= TIE_BREAKER_SHARE, labels.item))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(labels.item[order], labels.item[order])
    independent = replace(evidence, labels=labels[ranks < base_count])
    is_disputed = np.count_nonzero(independent.counts, axis=1) > 1
    follows_disputes = is_disputed[has_extra].mean() > is_disputed[is_shared & ~has_extra].mean()
    return independent if follows_disputes else evidence


def build_sole_pair_crosstab(evidence: Evidence, rows: Ints) -> Crosstab | None:
    """Return the raters' crosstab if the same two raters labelled all `rows`, so that no pooling is needed."""
    label_rows = np.flatnonzero(np.isin(evidence.labels.item, rows))
    if len(np.unique(evidence.labels.rater[label_rows])) != 2:
        return None
    return _build_pair_crosstab(evidence, label_rows[::2], label_rows[1::2])


def _count_labels_by_rater(evidence: Evidence) -> list[RaterLabelCount]:
    labels = evidence.labels
    blind, not_blind = (
        np.bincount(labels.rater[mask], minlength=len(evidence.raters)) for mask in (labels.blind, ~labels.blind)
    )
    return [
        RaterLabelCount(rater=rater.name, simulated=rater.simulated, labels=blind[index], not_blind=not_blind[index])
        for index, rater in enumerate(evidence.raters)
        if blind[index] or not_blind[index]
    ]


def _find_shared_labels(labels: LabelArrays, max_pairs: int) -> list[tuple[Ints, Ints]]:
    """Return each rater pair's label indices on shared items. `labels` must be sorted by item, then rater."""
    offsets = range(1, np.bincount(labels.item).max(initial=0) if max_pairs else 0)
    starts = [np.flatnonzero(labels.item[:-offset] == labels.item[offset:]) for offset in offsets]
    if not starts:
        return []
    first = np.concatenate(starts)
    second = np.concatenate([start + offset for start, offset in zip(starts, offsets, strict=True)])
    pair = labels.rater[first] * (labels.rater.max() + 1) + labels.rater[second]
    pairs, sizes = np.unique(pair, return_counts=True)
    largest = np.sort(pairs[np.argsort(-sizes, kind="stable")[:max_pairs]])
    return [(first[pair == key], second[pair == key]) for key in largest]


def _build_pair_crosstab(evidence: Evidence, first: Ints, second: Ints) -> Crosstab:
    labels, points = evidence.labels, evidence.criterion.points
    item = labels.item[first]
    left, right = (np.eye(len(points))[find_nearest_levels(labels.score[side], points)] for side in (first, second))
    return Crosstab(evidence.build_resampler(item), left, right, evidence.criterion.scale.is_graded)


def _compute_pair_agreement(evidence: Evidence, first: Ints, second: Ints) -> RaterPairAgreement:
    labels, crosstab = evidence.labels, _build_pair_crosstab(evidence, first, second)
    raters = [evidence.raters[labels.rater[side[0]]] for side in (first, second)]
    return RaterPairAgreement(
        raters=[rater.name for rater in raters],
        simulated=any(rater.simulated for rater in raters),
        cohen_kappa=crosstab.estimate_unweighted_kappa(),
        weighted_kappa=crosstab.estimate_weighted_kappa(),
    )
