import pytest
from scipy.stats import binomtest

from evalcore.stats.proportion import compute_sign_test_p_value, estimate_pass_rate, estimate_pass_rate_difference
from testkit.simulations.pass_rates import simulate_difference_coverage, simulate_rate_coverage


def test_pass_rate_matches_wilson_interval_when_outputs_are_independent():
    expected = binomtest(81, 263).proportion_ci(method="wilson")
    interval = estimate_pass_rate({(1, 1): 81, (0, 1): 182})
    assert (interval.low, interval.high, interval.n) == (pytest.approx(expected.low), pytest.approx(expected.high), 263)


def test_pass_rate_handles_all_passing_and_empty_runs():
    perfect = estimate_pass_rate({(1, 1): 8})
    assert (perfect.value, perfect.low, perfect.high) == (1, pytest.approx(0.6756, abs=1e-4), 1)
    assert estimate_pass_rate({}).value is None


def test_pass_rate_interval_clusters_by_case():
    once, copied = estimate_pass_rate({(1, 1): 24, (0, 1): 6}), estimate_pass_rate({(5, 5): 24, (0, 5): 6})
    assert (copied.low, copied.high, copied.n) == (pytest.approx(once.low), pytest.approx(once.high), 150)


@pytest.mark.parametrize(("gains", "losses"), [(1, 0), (6, 0), (3, 12), (5, 5), (4900, 5100)])
def test_sign_test_matches_binomial_test(gains, losses):
    assert compute_sign_test_p_value(gains, losses) == pytest.approx(binomtest(gains, gains + losses).pvalue)


def test_pass_rate_difference_has_width_when_no_case_changes():
    interval = estimate_pass_rate_difference({0: 30})
    assert (interval.value, interval.high) == (0, pytest.approx(1.959964 * 2**0.5 / 32))
    assert compute_sign_test_p_value(0, 0) == 1


@pytest.mark.parametrize(("rate", "repeats", "correlation"), [(0.995, 1, 0.5), (0.9, 5, 0.5), (0.98, 5, 0.9)])
def test_pass_rate_has_nominal_coverage(rate, repeats, correlation):
    assert simulate_rate_coverage(rate, 30, repeats, correlation, trials=1000) > 0.93


def test_pass_rate_difference_has_nominal_coverage():
    assert simulate_difference_coverage(0.1, 0.02, 30, trials=1000) > 0.93
