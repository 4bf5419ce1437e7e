import numpy as np
import pytest
from scipy import stats

from evalcore.stats import effects
from evalcore.stats.multiplicity import apply_benjamini_yekutieli, apply_holm, compute_sequential_alpha
from evalcore.stats.resampling import Resampler


def test_slope_matches_least_squares():
    x, noise = np.random.default_rng(0).standard_normal((2, 400))
    fit, actual = (
        stats.linregress(x, x / 2 + noise),
        effects.estimate_slope(Resampler(np.arange(400)), x, x / 2 + noise, 1, ""),
    )
    assert actual.value == pytest.approx(fit.slope)
    assert actual.high - actual.low == pytest.approx(2 * 1.96 * fit.stderr, rel=0.2)


def test_mean_approximates_jeffreys_interval_when_all_values_are_zero():
    share = effects.estimate_mean(Resampler(np.arange(50)), np.zeros(50), (0, 1))
    assert (share.value, share.low) == (0, 0)
    assert 1 <= share.high / stats.beta.ppf(0.975, 0.5, 50.5) < 1.35


def test_group_p_value_is_not_significant_when_group_has_two_cases():
    values, group = np.r_[np.ones(20), np.arange(180) % 5 == 0], np.arange(200) < 20
    assert effects.compute_group_p_value(Resampler(np.arange(200)), values, group) < 1e-4
    assert effects.compute_group_p_value(Resampler(np.arange(200) // 10), values, group) > 0.025


def test_benjamini_yekutieli_matches_scipy():
    for p in np.random.default_rng(1).random((50, 6)) ** 5:
        assert (apply_benjamini_yekutieli(p) == (stats.false_discovery_control(p, method="by") <= 0.05)).all()


def test_holm_stops_at_the_first_test_that_fails():
    assert apply_holm(np.array([0.04, 0.001, 0.03, 0.016])).tolist() == [False, True, False, True]


def test_sequential_alphas_sum_to_at_most_alpha():
    assert 0.049 < sum(map(compute_sequential_alpha, range(1, 1000))) < 0.05
