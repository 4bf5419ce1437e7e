import numpy as np
import pytest

from evalcore.stats.corrected_mean import Margin
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.misclassification import correct_difference, fit_error_rates
from evalcore.stats.resampling import Resampler


def fit_binary(people, judge, runs=None):
    runs = np.zeros(len(people), int) if runs is None else runs
    return fit_error_rates(Resampler(np.arange(len(people))), people, judge, np.eye(2)[people.astype(int)], runs, False)


PEOPLE = np.repeat([0.0, 0, 1, 1], [132, 68, 12, 588])
JUDGE = np.repeat([0.0, 1, 0, 1], [132, 68, 12, 588])


def test_binary_slope_is_sensitivity_plus_specificity_minus_one():
    assert fit_binary(PEOPLE, JUDGE).slope.value == pytest.approx(0.98 + 0.66 - 1)


def test_interval_limits_solve_the_equation_of_fieller():
    rates = fit_binary(PEOPLE, JUDGE)
    interval, slope = (
        correct_difference(IntervalEstimate(-0.0416, -0.0466, -0.0366, 8000), rates, 0, Margin()),
        rates.slope,
    )

    assert interval.value == pytest.approx(-0.065)
    for limit, slope_limit in ((interval.low, slope.low), (interval.high, slope.high)):
        assert abs(-0.0416 - limit * slope.value) == pytest.approx(np.hypot(0.005, limit * (slope_limit - slope.value)))


def test_bias_allowance_grows_when_labelled_runs_differ_in_bias():
    mixed_runs = np.arange(800) % 4
    biased_runs = np.where(JUDGE > PEOPLE, 0, mixed_runs)

    assert fit_binary(PEOPLE, JUDGE, mixed_runs).bias_sd == pytest.approx(0.25 * 0.1, rel=0.05)
    assert fit_binary(PEOPLE, JUDGE, biased_runs).bias_sd > 0.1


def test_constant_labels_give_no_error_rates():
    assert fit_binary(np.ones(50), np.ones(50)) is None
