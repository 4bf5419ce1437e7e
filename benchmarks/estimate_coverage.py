"""Measure the coverage of a corrected score's 95% interval, in simulated runs of 3,000 outputs.

    uv run --with ppi-python python -m benchmarks.estimate_coverage

Each trial makes a new run, so the truth is the score of cases like these, and not of one list of them.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from benchmarks.harness import print_result
from testkit.simulations.estimate_coverage import (
    ScoreModel,
    build_binary_score_model,
    simulate_difference,
    simulate_random_sample,
    simulate_sequential_rounds,
    simulate_unequal_sample,
)
from testkit.simulations.label_worth import MIN_COVERAGE

TRIALS = 800


def iter_settings() -> Iterator[tuple[str, float, Callable[..., dict[str, tuple[float, float]]], tuple]]:
    for labels in (30, 100, 200):
        worlds = {f"pass rate {rate:.0%}": build_binary_score_model(rate) for rate in (0.5, 0.8, 0.9, 0.95, 0.98)}
        worlds |= {
            "pass rate 90%, a near-perfect judge": build_binary_score_model(0.9, correlation=0.99),
            "pass rate 90%, a useless judge": build_binary_score_model(0.9, correlation=0),
            "pass rate 90%, 30 cases of 10 outputs": build_binary_score_model(0.9, case_size=10, size=300),
            "five levels": ScoreModel((0.1, 0.2, 0.3, 0.25, 0.15)),
            "five levels, 90% at the top": ScoreModel((0.03, 0.01, 0.01, 0.05, 0.9)),
        }
        for name, model in worlds.items():
            yield f"{name}, {labels} labels", model.truth, simulate_random_sample, (model, labels)
    for rate, labels in product((0.5, 0.9), (30, 100, 200)):
        yield (
            f"pass rate {rate:.0%}, chances of 20 to 1, {labels} labels",
            rate,
            simulate_unequal_sample,
            (build_binary_score_model(rate), labels),
        )
    for rate, margin in ((0.7, 0.08), (0.9, 0.06), (0.97, 0.04)):
        yield (
            f"pass rate {rate:.0%}, rounds until ±{margin:.0%}",
            rate,
            simulate_sequential_rounds,
            (build_binary_score_model(rate), margin),
        )
    for rate, labels in ((0.7, 50), (0.97, 30), (0.9, 300)):
        pair = build_binary_score_model(rate, size=300), build_binary_score_model(rate - 0.05, size=300)
        yield (f"{rate:.0%} less {rate - 0.05:.0%}, {labels} labels each", 0.05, simulate_difference, (*pair, labels))


def main() -> None:
    lowest, ratios = 1.0, []
    for name, truth, trial, options in iter_settings():
        rng = np.random.default_rng(0)
        trials = [trial(*options, rng) for _ in range(TRIALS)]
        ends = {method: np.array([each[method] for each in trials]).T for method in trials[0]}
        covered = {method: np.mean((low <= truth) & (truth <= high)) for method, (low, high) in ends.items()}
        widths = {method: high - low for method, (low, high) in ends.items()}
        assert widths["corrected"].min() > 0 and np.abs(ends["corrected"]).max() <= 1
        lowest = min(lowest, *(share for method, share in covered.items() if method != "ppi-python"))
        if covered.get("ppi-python", 0) >= MIN_COVERAGE:
            ratios.append(widths["corrected"].mean() / widths["ppi-python"].mean())
        columns = (f"{method} {share:6.1%} ({widths[method].mean():.3f})" for method, share in covered.items())
        print(f"{name:<52}", "   ".join(columns), flush=True)
    print_result(
        f"Lowest coverage of our intervals, {TRIALS} trials each", 100 * lowest, "%", at_least=100 * MIN_COVERAGE
    )
    if ratios:
        print_result(
            f"Width over ppi-python's, in the {len(ratios)} settings where it is valid",
            np.mean(ratios),
            "x",
            at_most=1.1,
        )


if __name__ == "__main__":
    main()
