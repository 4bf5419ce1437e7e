"""Measure the coverage of kappa's 95% interval, and its width relative to the percentile bootstrap's.

The first argument is the number of simulations for each cell of the grid.
"""

import sys
from itertools import product

from benchmarks.harness import print_result
from testkit.simulations.agreement_coverage import MIN_COVERAGE, simulate_kappa_coverage
from testkit.simulations.raters import DESIGNS, RATING_MODELS


def main(times: int = 1000) -> None:
    outcomes = []
    for world in RATING_MODELS:
        truth = world.build_population().crosstab.kappa.value
        for design, size in product(DESIGNS, (30, 100, 200)):
            outcomes.append(outcome := simulate_kappa_coverage(world, truth, size, design, times))
            name = f"{world.name}, kappa {truth:.2f}, {design}, {size} labels"
            print_result(name, outcome.coverage, "cover", at_least=MIN_COVERAGE)
            print(f"    bootstrap: covers {outcome.bootstrap_coverage:.3f}, ours {outcome.relative_width:.2f}x as wide")
    print_result("Lowest coverage", min(outcome.coverage for outcome in outcomes), "", at_least=MIN_COVERAGE)
    print_result("Lowest coverage of the percentile bootstrap", min(o.bootstrap_coverage for o in outcomes), "")
    widest = max(o.relative_width for o in outcomes if o.bootstrap_coverage >= MIN_COVERAGE)
    print_result("Greatest width beside the bootstrap's, where that is valid", widest, "x", at_most=1.25)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
