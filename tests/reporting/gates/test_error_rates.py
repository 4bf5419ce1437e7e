"""A short, seeded version of `benchmarks/gate_errors.py`."""

import pytest

from testkit.simulations.gate_errors import (
    GateScenario,
    measure_outcome_shares,
    simulate_errors_on_bad_outputs,
    simulate_max_drop,
    simulate_min_score,
    simulate_passes_on_bad_outputs,
)


@pytest.mark.parametrize("world", [GateScenario(0.8, 200), GateScenario(0.9, 200, labels=50)])
def test_max_drop_rarely_fails_runs_of_equal_quality(world):
    assert measure_outcome_shares(200, simulate_max_drop, world, 0)["fail"] <= 5


def test_min_score_rarely_fails_a_run_at_the_threshold():
    assert measure_outcome_shares(200, simulate_min_score, GateScenario(0.8, 300, labels=60), 0.8)["fail"] <= 5


def test_max_drop_detects_a_real_drop():
    assert measure_outcome_shares(40, simulate_max_drop, GateScenario(0.8, 1000), 0.05, 0.15)["fail"] >= 80


@pytest.mark.parametrize(
    ("trial", "labels"),
    [(simulate_errors_on_bad_outputs, 0), (simulate_errors_on_bad_outputs, 100), (simulate_passes_on_bad_outputs, 100)],
)
def test_min_score_never_passes_when_the_judge_errs_on_bad_outputs(trial, labels):
    assert measure_outcome_shares(40, trial, GateScenario(0.9, 300, labels))["pass"] == 0
