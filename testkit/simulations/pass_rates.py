"""Simulations behind `benchmarks.pass_rates` and its seeded tests."""

from collections import Counter

import numpy as np

from evalcore.stats.proportion import estimate_pass_rate, estimate_pass_rate_difference


def simulate_rate_coverage(rate: float, cases: int, repeats: int, correlation: float, trials: int = 2000) -> float:
    """Each case has a pass chance of its own, so that its repeats agree with the given correlation."""
    rng = np.random.default_rng(1)
    weight = 1 / correlation - 1
    passes = rng.binomial(repeats, rng.beta(rate * weight, (1 - rate) * weight, (trials, cases)))
    figures = (estimate_pass_rate(Counter((passed, repeats) for passed in trial)) for trial in passes.tolist())
    return sum((figure.low or 0) <= rate <= (figure.high or 0) for figure in figures) / trials


def simulate_difference_coverage(gain: float, loss: float, cases: int, trials: int = 2000) -> float:
    counts = np.random.default_rng(1).multinomial(cases, [gain, loss, 1 - gain - loss], trials)
    figures = (estimate_pass_rate_difference(dict(zip((1, -1, 0), trial, strict=True))) for trial in counts.tolist())
    return sum((figure.low or 0) <= gain - loss <= (figure.high or 0) for figure in figures) / trials
