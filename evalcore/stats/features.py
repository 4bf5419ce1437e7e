"""Build the features that predict a run's labels from judge scores and item attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from evalcore.stats.aggregation import Flags, Floats, Ints

# The prior share of label variance that each kind of feature group explains. The fit updates these from the labels.
PANEL_PRIOR_SHARE, JUDGES_PRIOR_SHARE, CONTEXT_PRIOR_SHARE = 0.5, 0.1, 0.03
MAX_CATEGORY_COUNT = 16

# A prior variance share, and a features x items matrix.
type FeatureGroup = tuple[float, np.ndarray]


@dataclass(frozen=True)
class FeatureMatrix:
    columns: np.ndarray  # items x columns; centred, and each group of columns has a total variance of 1
    groups: Ints  # the group of each column
    prior_shares: Floats  # by group
    panel_mean: Floats  # the judges' mean score of each item, from 0 to 1
    scores: Floats  # judges x items, with missing scores imputed

    @property
    def disagreement(self) -> Floats:
        """The standard deviation of the judges' centred scores on each item."""
        return (self.scores - self.scores.mean(axis=1, keepdims=True)).std(axis=0)

    def scale_by_prior(self) -> np.ndarray:
        """Return `columns`, each scaled by its group's prior standard deviation."""
        return self.columns * np.sqrt(self.prior_shares[self.groups]).astype(np.float32)

    def select_rows(self, rows: Flags) -> Self:
        if rows.all():
            return self
        return replace(self, columns=self.columns[rows], panel_mean=self.panel_mean[rows], scores=self.scores[:, rows])


def build_context_features(numeric: Sequence[Floats], categorical: Sequence[Ints]) -> list[FeatureGroup]:
    """Return a group for each `numeric` attribute, such as length, and `categorical` one, such as system."""
    return [
        *((CONTEXT_PRIOR_SHARE, _standardize_rows(_center_rows(values[None]))) for values in numeric),
        *((JUDGES_PRIOR_SHARE, _standardize_rows(_encode_one_hot(codes))) for codes in categorical),
    ]


def build_features(
    scores: Floats,
    *,
    other_criteria: Sequence[Floats] = (),
    context: Sequence[FeatureGroup] = (),
    cases: Ints | None = None,
) -> FeatureMatrix:
    """Build features from `scores`: judges x items, from 0 to 1, NaN where missing.

    `other_criteria` holds such a matrix for each other criterion.
    """
    imputed = impute_missing_scores(scores)
    panel = imputed.mean(axis=0)
    groups = [
        (PANEL_PRIOR_SHARE, _standardize_rows(panel[None])),
        (JUDGES_PRIOR_SHARE, _standardize_rows(imputed - panel)),
        (CONTEXT_PRIOR_SHARE, _standardize_rows(np.isnan(scores).sum(axis=0)[None])),
        *context,
    ]
    if other_criteria:
        others = [impute_missing_scores(table) for table in other_criteria]
        criterion_means = np.array([table.mean(axis=0) for table in others])
        groups.append((JUDGES_PRIOR_SHARE, _standardize_rows(criterion_means)))
        if all(len(table) == len(imputed) for table in others):
            by_judge = reduce(np.add, others) / len(others)
            groups.append((JUDGES_PRIOR_SHARE, _standardize_rows(by_judge - by_judge.mean(axis=0))))
    if cases is not None and (sizes := np.bincount(cases)).max() > 1:
        case_means = np.bincount(cases, panel)[cases] / sizes[cases]
        groups.append((CONTEXT_PRIOR_SHARE, _standardize_rows(case_means[None])))
    nonempty = [(share, group) for share, group in groups if len(group)]
    return FeatureMatrix(
        columns=np.concatenate([np.empty((0, len(panel)), np.float32), *(group for _, group in nonempty)]).T,
        groups=np.repeat(np.arange(len(nonempty)), [len(group) for _, group in nonempty]),
        prior_shares=np.array([share for share, _ in nonempty]),
        panel_mean=panel,
        scores=imputed,
    )


def concatenate_features(parts: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """Concatenate the columns of feature matrices for the same items."""
    starts = np.cumsum([0, *(len(part.prior_shares) for part in parts)])
    return replace(
        parts[0],
        columns=np.hstack([part.columns for part in parts]),
        groups=np.concatenate([part.groups + start for part, start in zip(parts, starts, strict=False)]),
        prior_shares=np.concatenate([part.prior_shares for part in parts]),
    )


def impute_missing_scores(scores: Floats) -> Floats:
    """Replace NaN by the judge's mean plus the other judges' mean deviation on that item.

    Imputed scores only predict labels, which correct them. They are never reported.
    """
    scored = ~np.isnan(scores)
    if not scored.any():
        return np.full((1, scores.shape[1]), 0.5)
    if scored.all():
        return scores
    scores, scored = scores[scored.any(axis=1)], scored[scored.any(axis=1)]
    judge_means = np.nanmean(scores, axis=1, keepdims=True)
    item_offsets = np.nansum(scores - judge_means, axis=0) / np.maximum(scored.sum(axis=0), 1)
    return np.where(scored, scores, np.clip(judge_means + item_offsets, 0, 1))


def _encode_one_hot(codes: Ints) -> Flags:
    most_frequent = np.argsort(-np.bincount(codes), kind="stable")[:MAX_CATEGORY_COUNT]
    return codes == most_frequent[:, None]


def _center_rows(rows: Floats) -> Floats:
    return np.zeros_like(rows) if np.isnan(rows).all() else np.nan_to_num(rows - np.nanmean(rows))


def _standardize_rows(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32)
    rows = rows[np.ptp(rows, axis=1) > 1e-6]
    rows -= rows.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
    return rows / np.sqrt(rows.var(axis=1).sum()) if len(rows) else rows
