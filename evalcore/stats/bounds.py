"""Confidence bounds on a mean of skewed residuals, whose rare large values may be unobserved."""

import math

import numpy as np

from evalcore.stats.aggregation import Floats
from evalcore.stats.proportion import Z

# The skewness term in the Edgeworth expansion of Student's statistic (Hall, 1992).
SKEW_COEFFICIENT = (2 * Z**2 + 1) / 6


def approximate_t_quantile(degrees_of_freedom: float) -> float:
    """Return the 0.975 quantile of Student's t, by Fisher's expansion (Abramowitz and Stegun, 26.7.5).

    It is accurate to 1% for `degrees_of_freedom` >= 2, and avoids importing SciPy in a page request.
    """
    terms = (Z, 2.372272, 2.822499, 2.555850, 1.589534)
    return sum(term / degrees_of_freedom**power for power, term in enumerate(terms))


def compute_upper_margin(terms: Floats, degrees_of_freedom: float, unobserved_term: float) -> float:
    """Return the 97.5% upper margin of a sum of centred `terms`.

    This is Student's bound with half of `unobserved_term` as an extra term, widened for positive skew. Negative skew
    never narrows it, since a small sample can show the wrong sign.
    """
    variance, cubes = terms @ terms, terms * terms * terms
    margin = approximate_t_quantile(degrees_of_freedom) * math.sqrt(variance + (unobserved_term / 2) ** 2)
    if (third_moment := cubes.sum()) <= 1e-24:
        return margin
    one_sided = third_moment / np.abs(cubes).sum()
    return float(margin + SKEW_COEFFICIENT * one_sided * third_moment / variance)
