"""Measure the error rate of `max_drop` against human scores when neither run has labels.

The judge is taken as trusted, which is the harder test. Its error rates come from a separate labelled run.
"""

import sys
from collections import Counter

from benchmarks.harness import get_reference_directory, print_result
from reporting.gates.schemas import GateOutcome
from testkit.simulations.drop_errors import (
    BLIND_AT_TOP,
    LENIENT,
    RARE_FAILURES,
    count_hanna_decisions,
    count_nq301_decisions,
    simulate_drop,
)
from testkit.simulations.gate_errors import measure_outcome_shares


def show_counts(name: str, counts: Counter[str], max_wrong: int | None, min_decided: int | None = None) -> None:
    print_result(f"{name}: interval holds people's difference, of {counts['pairs']}", counts["covered"], "")
    print_result(f"{name}: decided", counts["decided"], "", at_least=min_decided)
    print_result(f"{name}: decided wrongly", counts["wrong"], "", max_wrong)


def main(trials: int = 400) -> None:
    for scenario in (LENIENT, RARE_FAILURES, BLIND_AT_TOP) if trials else ():
        for size, label_count, reworded_share in (
            (40, 100, 0),
            (300, 100, 0),
            (300, 800, 1),
            (8000, 100, 0),
            (8000, 800, 0),
            (8000, 800, 0.3),
        ):
            outcomes = measure_outcome_shares(
                trials, simulate_drop, scenario, size, label_count, 0.05, 0.05, reworded_share
            )
            name = f"{scenario.name}, {size} cases, {label_count} labels, {reworded_share:.0%} reworded"
            print_result(f"At the limit, passes: {name}", outcomes[GateOutcome.PASS], "%", 5)
    for size, reworded_share in ((300, 0.1), (1000, 0.1), (1000, 0.3), (1000, 1)) if trials else ():
        name = f"{size} cases, {reworded_share:.0%} reworded"
        for drop, outcome in ((0, GateOutcome.PASS), (0.15, GateOutcome.FAIL)):
            outcomes = measure_outcome_shares(trials, simulate_drop, LENIENT, size, 800, drop, 0.05, reworded_share)
            print_result(f"A drop of {drop} gives {outcome} at max_drop 0.05: {name}", outcomes[outcome], "%")
    for judge, counts in count_nq301_decisions(get_reference_directory() / "data" / "nq301"):
        show_counts(f"nq301 {judge}", counts, 1, None if judge == "bem" else 35)
    for criterion, counts in count_hanna_decisions(get_reference_directory() / "data" / "hanna"):
        show_counts(f"hanna {criterion}", counts, None)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
