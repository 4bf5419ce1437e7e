"""Measure the coverage of the 95% intervals for a hard pass rate and for a paired difference."""

import numpy as np

from benchmarks.harness import print_result
from testkit.simulations.pass_rates import simulate_difference_coverage, simulate_rate_coverage


def main() -> None:
    sizes = (8, 30, 100, 200)
    for repeats, correlation in (1, 0.5), (5, 0.1), (5, 0.5), (5, 0.9):
        held = [
            simulate_rate_coverage(p, n, repeats, correlation)
            for p in (0.5, 0.8, 0.9, 0.95, 0.98, 0.995)
            for n in sizes
        ]
        name = f"pass rate, {repeats} outputs a case, correlation {correlation}"
        print_result(f"{name}: lowest coverage", min(held), "", at_least=0.92)
        print_result(f"{name}: mean coverage", float(np.mean(held)), "")
    shifts = ((0.01, 0.01), (0.05, 0), (0.1, 0.02), (0.2, 0.2), (0.4, 0.05))
    held = [simulate_difference_coverage(gain, loss, n) for gain, loss in shifts for n in sizes]
    print_result("paired difference: lowest coverage", min(held), "", at_least=0.92)
    print_result("paired difference: mean coverage", float(np.mean(held)), "")


if __name__ == "__main__":
    main()
