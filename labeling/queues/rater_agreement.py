"""Compare each rater with the other raters of the same items. Loads NumPy, so import it lazily."""

from collections.abc import Iterator

import numpy as np

from evalcore.rubric_spec import CriterionSpec
from evalcore.stats import aggregation, effects
from evalcore.stats.aggregation import Floats, Ints
from evalcore.stats.agreement_intervals import Crosstab
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.resampling import Resampler
from evalweb.queries import iter_raw_rows
from labeling.models import Label, Queue
from rubrics.models import Criterion

_LABEL_DTYPE = [(name, "i8") for name in ("id", "item", "criterion", "rater")] + [("score", "f8"), ("blind", "?")]


def load_effective_labels(queue: Queue) -> np.ndarray:
    """Return one row per item, criterion and rater, with NaN for "not applicable".

    As in a judge's evidence, a blind label takes precedence over a later one that is not blind.
    """
    labels = Label.objects.filter(item__in=queue.items.values("item_id"), criterion__in=queue.criteria)
    rows = np.fromiter(iter_raw_rows(labels.values_list(*(name for name, _ in _LABEL_DTYPE))), _LABEL_DTYPE)
    rows = rows[np.lexsort([rows[name] for name in ("id", "blind", "rater", "criterion", "item")])]
    return rows[np.any([np.diff(rows[name], append=-1) for name in ("item", "criterion", "rater")], axis=0)]


def compare_raters(
    queue: Queue, labels: np.ndarray
) -> Iterator[tuple[int, Criterion, IntervalEstimate, IntervalEstimate]]:
    """Yield `(rater_id, criterion, kappa, leniency)` for each criterion on which a rater shares an item."""
    cases = np.fromiter(iter_raw_rows(queue.items.order_by("item").values_list("item", "item__case")), "i8,i8")
    counted = labels[labels["blind"] & ~np.isnan(labels["score"])]
    for criterion in queue.criteria:
        rows = counted[counted["criterion"] == criterion.pk]
        case = cases["f1"][np.searchsorted(cases["f0"], rows["item"])]
        for rater_id, kappa, leniency in _compare_on_criterion(criterion.spec, rows, case) if len(rows) else ():
            yield rater_id, criterion, kappa, leniency


def _compare_on_criterion(
    criterion: CriterionSpec, labels: np.ndarray, case: Ints
) -> Iterator[tuple[int, IntervalEstimate, IntervalEstimate]]:
    """Yield `(rater_id, kappa, leniency)`, against a leave-one-out consensus of the other raters."""
    item_id, rater, score = labels["item"], labels["rater"], labels["score"]
    item = np.unique(item_id, return_inverse=True)[1]
    levels, ordinal = len(criterion.points), criterion.scale.is_graded
    level = aggregation.find_nearest_levels(score, criterion.points)
    counts = aggregation.count_levels(item, level, int(item.max()) + 1, levels)
    shared = counts.sum(axis=1)[item] > 1
    for rater_id in np.unique(rater[shared]):
        rows = shared & (rater == rater_id)
        own = np.eye(levels)[level[rows]]
        others = counts[item[rows]] - own
        sampler = Resampler(case[rows])
        consensus = criterion.scale.aggregate_counts(others)
        kappa = Crosstab(sampler, consensus, own, ordinal).kappa
        yield (int(rater_id), kappa, _estimate_leniency(criterion, sampler, own - aggregation.normalize_counts(others)))


def _estimate_leniency(criterion: CriterionSpec, sampler: Resampler, excess: Floats) -> IntervalEstimate:
    if not criterion.scale.is_ranked:
        return IntervalEstimate.make_undefined("No level is better than another.", sampler.n)
    # Use level indexes (worst to best), so that a lenient rater is positive even if the best score is 1.
    max_index = excess.shape[1] - 1
    return effects.estimate_mean(
        sampler, excess @ np.arange(max_index + 1), (-max_index, max_index), prior_values=(-1, 1)
    )
