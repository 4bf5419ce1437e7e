"""Simulations behind `benchmarks.agreement_coverage` and its seeded tests."""

from typing import NamedTuple

import numpy as np

from evalcore.stats import agreement_coefficients
from evalcore.stats.agreement_intervals import Crosstab
from evalcore.stats.resampling import Resampler
from testkit.simulations.raters import DESIGNS, RATING_MODELS, RatingModel, RatingSample

MIN_COVERAGE = 0.93


class CoverageResult(NamedTuple):
    coverage: float
    bootstrap_coverage: float
    relative_width: float


def simulate_kappa_coverage(world: RatingModel, truth: float, size: int, design: str, times: int) -> CoverageResult:
    """A sample whose kappa is undefined shows no interval, and is left out."""
    rng, one = (np.random.default_rng([size, DESIGNS.index(design), RATING_MODELS.index(world)]), np.eye(world.levels))
    intervals = []
    for _ in range(times):
        sample = world.draw_sample(rng, size, design)
        sampler = Resampler(sample.case, 1 / sample.probability)
        kappa = Crosstab(sampler, one[sample.people], one[sample.judge], world.levels > 2).kappa
        if kappa.value is not None:
            intervals.append([(kappa.low, kappa.high), compute_percentile_interval(sample, world.levels, rng)])
    low, high = np.array(intervals).T
    coverage, width = ((low <= truth) & (truth <= high)).mean(axis=1), (high - low).mean(axis=1)
    return CoverageResult(coverage[0], coverage[1], width[0] / width[1])


def compute_percentile_interval(
    sample: RatingSample, levels: int, rng: np.random.Generator, draws: int = 400
) -> np.ndarray:
    cases, case = np.unique(sample.case, return_inverse=True)
    cell = (case * levels + sample.people) * levels + sample.judge
    by_case = np.bincount(cell, 1 / sample.probability, len(cases) * levels**2).reshape(len(cases), -1)
    picks = rng.integers(len(cases), size=(draws, len(cases))) + len(cases) * np.arange(draws)[:, None]
    times = np.bincount(picks.ravel(), minlength=picks.size).reshape(draws, -1).astype(float)
    kappas = agreement_coefficients.compute_kappa(
        (times @ by_case).reshape(-1, levels, levels), agreement_coefficients.build_penalty_matrix(levels, levels > 2)
    )
    return np.quantile(kappas[~np.isnan(kappas)], [0.025, 0.975])
