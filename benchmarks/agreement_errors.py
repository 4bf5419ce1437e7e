"""Measure the error rates of verdicts and slice tests, and the coverage of the other agreement measures.

The first argument is the number of simulations for each line.
"""

import sys
from itertools import product

from benchmarks.harness import print_result
from testkit.simulations.agreement_errors import (
    THRESHOLD,
    simulate_measure_coverage,
    simulate_rater_coverage,
    simulate_sequential_verdict_rate,
    simulate_weak_slice_rate,
)
from testkit.simulations.raters import EVEN, RATING_MODELS, SKEWED, build_model_with_kappa

AMONG_RATERS = (
    "Raters' alpha",
    "Judge and one rater",
    "One rater and another",
    "Gap to the ceiling",
    "Gap to the leader",
)


def main(times: int = 500) -> None:
    for shares, design in (((0.5, 0.5), "plain"), ((0.1, 0.9), "plain"), (EVEN, "unequal"), (SKEWED, "clustered")):
        under, over = (build_model_with_kappa(shares, THRESHOLD + gap) for gap in (-0.05, 0.05))
        name = f"{under.name}, {design}"
        print_result(
            f"Kappa 0.55 ever trusted: {name}",
            simulate_sequential_verdict_rate("trusted", under, times, design),
            "",
            at_most=0.05,
        )
        print_result(
            f"Kappa 0.65 ever not trusted: {name}",
            simulate_sequential_verdict_rate("not_trusted", over, times, design),
            "",
        )
        print_result(f"A false weak category: {name}", simulate_weak_slice_rate(under, times, design), "", at_most=0.05)
    for shares, size in product(((0.5, 0.5), (0.05, 0.95), EVEN), (30, 100)):
        for figure, coverage in zip(AMONG_RATERS, simulate_rater_coverage(shares, size, times), strict=True):
            print_result(
                f"{figure}: {build_model_with_kappa(shares, 1).name}, {size} items", coverage, "cover", at_least=0.93
            )
    cells = [(30, "plain"), (100, "clustered"), (200, "unequal")]
    for model in (RATING_MODELS[0], RATING_MODELS[3], RATING_MODELS[4], RATING_MODELS[6]):
        for key, coverage in simulate_measure_coverage(model, cells, times).items():
            print_result(f"{model.name}: {key}", coverage, "cover", at_least=0.93)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
