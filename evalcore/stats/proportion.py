"""Pass rates and their paired differences, without NumPy so that file commands start fast."""

import math
from collections.abc import Mapping

from evalcore.stats.interval import IntervalEstimate

Z = 1.959963984540054
# One-sided 95% lower bounds on a Poisson mean, after seeing 0, 1, 2 and 3 events.
_POISSON_LOWER_BOUNDS = (0.0, 0.0513, 0.3554, 0.8177)


def _compute_wilson_lower_bound(share: float, n: float) -> float:
    """Return Wilson's bound, modified for three or fewer events (Brown, Cai and DasGupta, 2001)."""
    spread = Z * math.sqrt(share * (1 - share) / n + (Z / (2 * n)) ** 2)
    bound = (share + Z * Z / (2 * n) - spread) / (1 + Z * Z / n)
    if (events := round(share * n, 9)) <= 3:
        whole = min(int(events), 2)
        below, above = _POISSON_LOWER_BOUNDS[whole : whole + 2]
        bound = min(bound, (below + (events - whole) * (above - below)) / n)
    return max(bound, 0.0)


def estimate_pass_rate(tallies: Mapping[tuple[int, int], int]) -> IntervalEstimate:
    """Return the share of passing outputs. `tallies` maps (passed, total) to its number of cases.

    Outputs of one case are correlated, so the Wilson interval uses the effective sample size (Kish, 1965).
    """
    case_count = sum(count for (_, total), count in tallies.items() if total)
    n = sum(total * count for (_, total), count in tallies.items())
    if not n:
        return IntervalEstimate.make_undefined("no output has a hard check")
    share = sum(passed * count for (passed, _), count in tallies.items()) / n
    squared_sizes = sum(total * total * count for (_, total), count in tallies.items())
    effective_size = n * n / squared_sizes  # assuming perfect correlation within a case
    if 0 < share < 1 and 1 < case_count < n:
        squares = sum((passed - share * total) ** 2 * count for (passed, total), count in tallies.items())
        # One pseudo-case represents cases that fail throughout but were not sampled.
        squares += max(share, 1 - share) ** 2 * (squared_sizes - n) / case_count
        estimated_size = share * (1 - share) * n * n * (case_count - 1) / (case_count * squares)
        effective_size = min(max(estimated_size, effective_size), n)
    pass_bound, fail_bound = (_compute_wilson_lower_bound(p, effective_size) for p in (share, 1 - share))
    return IntervalEstimate.from_bounds(share, pass_bound, 1 - fail_bound, n)


def estimate_pass_rate_difference(changes: Mapping[float, int]) -> IntervalEstimate:
    """Return the mean paired change. `changes` maps each change, including zero, to its number of cases.

    One pseudo-gain and one pseudo-loss preserve coverage when few cases differ (Bonett and Price, 2012).
    """
    n = sum(changes.values())
    if not n:
        return IntervalEstimate.make_undefined("no checked case is in both")
    total = sum(change * count for change, count in changes.items())
    centre = total / (n + 2)
    squares = (sum(change * change * count for change, count in changes.items()) + 2) / (n + 2)
    spread = Z * math.sqrt((squares - centre * centre) / (n + 2))
    mean = total / n
    low, high = max(min(centre - spread, mean), -1), min(max(centre + spread, mean), 1)
    return IntervalEstimate.from_bounds(mean, low, high, n)


def compute_sign_test_p_value(gains: int, losses: int) -> float:
    """Return the exact two-sided sign test's p-value. With one output per case this is McNemar's test."""
    n, fewer = gains + losses, min(gains, losses)
    base = math.lgamma(n + 1) - n * math.log(2)
    tail = sum(math.exp(base - math.lgamma(k + 1) - math.lgamma(n - k + 1)) for k in range(fewer + 1))
    return min(2 * tail, 1.0)
