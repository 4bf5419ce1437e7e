"""Measure the error rates of the gate's soft rules, on simulated runs whose true quality is known.

The judge is taken as trusted and no share of scored outputs is required unless a line says so. That is the
harder test, since either condition would only turn a wrong answer into an inconclusive one.
"""

import sys

from benchmarks.harness import print_result
from reporting.gates.schemas import GateOutcome
from testkit.simulations.gate_errors import (
    GateScenario,
    measure_outcome_shares,
    simulate_errors_on_bad_outputs,
    simulate_max_drop,
    simulate_min_score,
    simulate_passes_on_bad_outputs,
)


def main(trials: int = 1000) -> None:
    def describe_scenario(scenario: GateScenario) -> str:
        repeats = f", {scenario.per_case} a case" if scenario.per_case > 1 else ""
        return f"{scenario.quality:.0%} good, {scenario.size} outputs{repeats}, {scenario.labels} labels"

    unlabelled = [
        GateScenario(0.7, 200),
        GateScenario(0.95, 200),
        GateScenario(0.8, 1000),
        GateScenario(0.8, 1000, per_case=5),
    ]
    labelled = [
        GateScenario(0.7, 200, 30),
        GateScenario(0.95, 200, 30),
        GateScenario(0.8, 1000, 100),
        GateScenario(0.8, 200, 200),
    ]
    for scenario in (GateScenario(0.8, 30), *unlabelled, *labelled):
        print_result(
            f"Equal runs fail max_drop 0: {describe_scenario(scenario)}",
            measure_outcome_shares(trials, simulate_max_drop, scenario, 0)[GateOutcome.FAIL],
            "%",
            5,
        )
    for scenario in (*unlabelled, *labelled):
        found = measure_outcome_shares(trials, simulate_min_score, scenario, scenario.quality)
        print_result(f"Exactly at min_score, fails: {describe_scenario(scenario)}", found[GateOutcome.FAIL], "%", 5)
        print_result(f"Exactly at min_score, passes: {describe_scenario(scenario)}", found[GateOutcome.PASS], "%", 5)
    for scenario in (
        GateScenario(0.7, 500),
        GateScenario(0.97, 500),
        GateScenario(0.7, 500, 100),
        GateScenario(0.97, 500, 100),
    ):
        passed = measure_outcome_shares(trials, simulate_errors_on_bad_outputs, scenario)[GateOutcome.PASS]
        print_result(f"Errors on the bad outputs, passes: {describe_scenario(scenario)}", passed, "%", 0)
    for scenario in (GateScenario(0.7, 500, 100), GateScenario(0.97, 500, 100)):
        print_result(
            f"Passes the bad outputs, passes: {describe_scenario(scenario)}",
            measure_outcome_shares(trials, simulate_passes_on_bad_outputs, scenario)[GateOutcome.PASS],
            "%",
            0,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
