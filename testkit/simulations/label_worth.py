"""Simulations behind `benchmarks.label_worth` and its seeded tests."""

from collections import defaultdict
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.estimators import estimate_corrected_means
from evalcore.stats.features import impute_missing_scores
from testkit.simulations.labelled_sets import LabelledTask

PLANNED, RANDOM, ONE, USELESS, USELESS_PLANNED = (
    "all judges, planned rounds",
    "all judges, random sample",
    "first judge, random sample",
    "useless judges, random sample",
    "useless judges, planned rounds",
)
PPI, PPI_BEST = "ppi-python, first judge", "ppi-python, best judge in hindsight"
MIN_COVERAGE = 0.93
IntervalTuple = tuple[float, float, float]  # the estimate, and the ends of its interval


def compute_corrected_interval(estimation_data: EstimationData) -> IntervalTuple:
    """Return the estimate and its bounds, or 0.5 in [0, 1] if the sample gives no estimate."""
    if (mean := estimate_corrected_means(estimation_data)[0]) is None:
        return 0.5, 0.0, 1.0
    figure = mean.to_interval()
    return figure.value, figure.low, figure.high


def compute_ppi_interval(truth: np.ndarray, scores: np.ndarray, rows: np.ndarray) -> IntervalTuple:
    """PPI++, with the unlabelled items as its second sample. It cannot take gaps, so they are filled."""
    from ppi_py import ppi_mean_ci

    low, high = ppi_mean_ci(truth[rows], scores[rows], np.delete(scores, rows), alpha=0.05)
    return (low[0] + high[0]) / 2, low[0], high[0]


def shuffle_judge_scores(task: LabelledTask) -> LabelledTask:
    """Permute the judges' items, which makes their scores independent of the labels."""
    evidence, order = task.whole.evidence, np.random.default_rng(0).permutation(task.whole.size)
    judges = tuple(replace(judge, rows=replace(judge.rows, item=order[judge.rows.item])) for judge in evidence.judges)
    items = replace(evidence.items[order], case=evidence.items.case)
    return LabelledTask(task.name, EstimationData(replace(evidence, judges=judges, items=items)), 0)


def simulate_methods(task: LabelledTask, labels: int, draws: int) -> dict[str, np.ndarray]:
    rng, estimation_data = np.random.default_rng(0), task.whole
    single, useless = task.select_judge(task.first_judge), shuffle_judge_scores(task)
    table = estimation_data.estimands[0].get_judge_scores(estimation_data.evidence.judges, estimation_data.size)
    scores = [impute_missing_scores(row[None])[0] for row in table]
    best = max(scores, key=lambda row: np.cov(row, task.truth)[0, 1] / (row.std() or 1))
    peers = {PPI: scores[task.first_judge], PPI_BEST: best} if find_spec("ppi_py") else {}
    found = defaultdict(list)
    for _ in range(draws):
        rows = rng.choice(estimation_data.size, labels, replace=False)
        found[PLANNED].append(compute_corrected_interval(task.simulate_plan(rng, labels)))
        for name, each in ((RANDOM, task), (ONE, single), (USELESS, useless)):
            found[name].append(compute_corrected_interval(each.reveal_sample(rows)))
        found[USELESS_PLANNED].append(compute_corrected_interval(useless.simulate_plan(rng, labels)))
        for name, judge in peers.items():
            found[name].append(compute_ppi_interval(task.truth, judge, rows))
        found["labels"].append((task.truth[rows].mean(),) * 3)
    return {name: np.array(rows) for name, rows in found.items()}


def summarize_methods(task: LabelledTask, labels: int, draws: int) -> dict[str, tuple[float, float, float]]:
    """Worth, coverage and mean width of each method."""
    truth, results = task.truth.mean(), simulate_methods(task, labels, draws)
    # On shared samples, the labels' own error cancels the luck of the draws. The planner's are its own.
    paired = np.mean((results.pop("labels")[:, 0] - truth) ** 2)
    exact = task.truth.var(ddof=1) * (1 / labels - 1 / len(task.truth))
    rows = {}
    print(f"\n{task.name}: {task.whole.size:,} items, {len(task.whole.evidence.judges)} judges, {labels} labels")
    for name, (value, low, high) in ((name, result.T) for name, result in results.items()):
        if "ppi" not in name:
            assert (low < high).all() and low.min() >= 0 and high.max() <= 1
        worth = (exact if name in (PLANNED, USELESS_PLANNED) else paired) / np.mean((value - truth) ** 2)
        rows[name] = worth, np.mean((low <= truth) & (truth <= high)), np.mean(high - low)
        print("  {:<38} worth {:.2f}   coverage {:.1%}   width {:.3f}".format(name, *rows[name]), flush=True)
    return rows
