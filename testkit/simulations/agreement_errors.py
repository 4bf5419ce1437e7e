"""Simulations behind `benchmarks.agreement_errors` and its seeded tests."""

from collections import defaultdict

import numpy as np

from calibration.agreement.measures import compute_measures, list_measures
from calibration.agreement.slices import compute_slice_disagreements
from calibration.agreement.verdict import decide_verdict
from evalcore.stats.agreement_intervals import (
    estimate_interrater_alpha,
    estimate_kappa_difference,
    estimate_rater_ceiling,
)
from evalcore.stats.resampling import Resampler
from testkit.simulations.raters import RatingModel, RatingSample

THRESHOLD = 0.6


def simulate_sequential_verdict_rate(verdict: str, model: RatingModel, times: int, design: str = "plain") -> float:
    """Return how often `verdict` occurs at any check, checking every 25 labels up to 300."""
    rng, called = np.random.default_rng(1), 0
    for _ in range(times):
        sample = model.draw_sample(rng, 300, design)
        interim_samples = (RatingSample(*(column[:size] for column in sample)) for size in range(25, 301, 25))
        called += any(
            decide_verdict(model.build_paired_ratings(interim_sample), THRESHOLD).verdict == verdict
            for interim_sample in interim_samples
        )
    return called / times


def simulate_weak_slice_rate(model: RatingModel, times: int, design: str = "plain") -> float:
    """Return the family-wise false positive rate over 12 categories with equal agreement."""
    rng, alarms = np.random.default_rng(2), 0
    for _ in range(times):
        sample = model.draw_sample(rng, 300, design)
        slices = compute_slice_disagreements(
            model.build_paired_ratings(sample, rng.integers(12, size=sample.case[-1] + 1)[sample.case])
        )
        alarms += any(part.weak for part in slices if part.by == "category")
    return alarms / times


def simulate_measure_coverage(model: RatingModel, cells: list[tuple[int, str]], times: int) -> dict[str, float]:
    """Return each measure's lowest coverage over the sizes and designs in `cells`."""
    population, rng = model.build_population(), np.random.default_rng(3)
    truth, held = compute_measures(population), defaultdict(list)
    for size, design in cells * times:
        figures = compute_measures(model.build_paired_ratings(model.draw_sample(rng, size, design)))
        for key, *_ in list_measures(population.criterion.scale):
            if figures[key].value is not None:
                held[key, size, design].append(figures[key].low <= truth[key].value <= figures[key].high)
    return {key: min(np.mean(held[key, *cell]) for cell in cells) for key, *_ in held}


def simulate_rater_coverage(shares: tuple[float, ...], size: int, times: int) -> np.ndarray:
    """Return the coverage of alpha, the ceiling's three figures, and the leaderboard's gap between two equal judges.

    Everyone gives the true level 80% of the time, and otherwise guesses.
    """
    rng, levels, held = np.random.default_rng(4), len(shares), []
    for _ in range(times):
        true, *guesses = rng.choice(levels, (5, size), p=shares)
        *raters, judge = np.eye(levels)[np.where(rng.random((4, size)) < 0.8, true, guesses)]
        # The third rater labels half of the items.
        counts, sampler = (
            raters[0] + raters[1] + raters[2] * (np.arange(size) % 2)[:, None],
            Resampler(np.arange(size)),
        )
        figures = (
            estimate_interrater_alpha(sampler, counts, levels > 2),
            *estimate_rater_ceiling(sampler, counts, judge, levels > 2),
        )
        figures += estimate_kappa_difference(sampler, raters[0], raters[1], judge, levels > 2)[:1]
        if all(figure.value is not None for figure in figures):
            held.append([f.low <= truth <= f.high for f, truth in zip(figures, (0.64, 0.64, 0.64, 0, 0), strict=True)])
    return np.mean(held, axis=0)
