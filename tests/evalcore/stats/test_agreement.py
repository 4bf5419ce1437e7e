import krippendorff
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from evalcore.stats import agreement_coefficients
from evalcore.stats.agreement_intervals import (
    Crosstab,
    estimate_interrater_alpha,
    estimate_kappa_difference,
    estimate_rater_ceiling,
)
from evalcore.stats.ranks import estimate_rank_correlations
from evalcore.stats.resampling import Resampler

ONE_HOT = np.eye(5)


def draw_ratings(size=200, seed=0):
    """Nobody uses the second level."""
    rng = np.random.default_rng(seed)
    left = rng.choice([0, 2, 3, 4], size)
    return left, np.where(rng.random(size) < 0.4, rng.choice([0, 2, 3, 4], size), left)


def build_crosstab(left, right, ordinal=True, cases=None, weights=None):
    sampler = Resampler(np.arange(len(left)) if cases is None else cases, weights)
    return Crosstab(sampler, ONE_HOT[left], ONE_HOT[right], ordinal)


def compute_width(interval):
    return interval.high - interval.low


@pytest.mark.parametrize("weights", [None, np.linspace(1, 9, 200)])
def test_kappa_matches_scikit_learn_with_an_unused_level(weights):
    left, right = draw_ratings()
    actual, options = (build_crosstab(left, right, weights=weights), {"labels": range(5), "sample_weight": weights})
    assert actual.estimate_unweighted_kappa().value == pytest.approx(cohen_kappa_score(left, right, **options))
    assert actual.kappa.value == pytest.approx(cohen_kappa_score(left, right, weights="quadratic", **options))


@pytest.mark.parametrize("metric", ["nominal", "ordinal"])
def test_alpha_matches_the_krippendorff_package(metric):
    left, right = draw_ratings()
    expected = krippendorff.alpha([left, right], value_domain=range(5), level_of_measurement=metric)
    assert build_crosstab(left, right, metric == "ordinal").estimate_alpha().value == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["nominal", "ordinal"])
def test_raters_alpha_allows_for_missing_ratings(metric):
    rng = np.random.default_rng(1)
    counts = np.array([rng.multinomial(rng.integers(2, 6), rng.dirichlet([0.3] * 5)) for _ in range(80)], float)
    expected = krippendorff.alpha(value_counts=counts, level_of_measurement=metric)
    assert estimate_interrater_alpha(Resampler(np.arange(80)), counts, metric == "ordinal").value == pytest.approx(
        expected
    )


def test_gwet_ac1_stays_high_when_prevalence_is_extreme():
    table, penalty = np.array([[[118.0, 5], [2, 0]]]), agreement_coefficients.build_penalty_matrix(2, False)
    chance = 2 * (243 / 250) * (7 / 250)
    assert agreement_coefficients.compute_gwet_ac(table, penalty)[0] == pytest.approx(
        (118 / 125 - chance) / (1 - chance)
    )
    assert agreement_coefficients.compute_kappa(table, penalty)[0] < 0


def test_ac2_gives_credit_for_near_misses():
    # Agreement is (8 + 2 * 0.75) / 10. The weights add up to 6, and the levels' shares are 0.35, 0.3 and 0.35.
    table, chance = np.array([[[3.0, 1, 0], [0, 2, 1], [0, 0, 3]]]), 6 / 6 * (2 * 0.35 * 0.65 + 0.3 * 0.7)
    assert agreement_coefficients.compute_gwet_ac(table, agreement_coefficients.build_penalty_matrix(3, True))[
        0
    ] == pytest.approx((0.95 - chance) / (1 - chance))


@pytest.mark.parametrize("jitter", [0, 0.6])
def test_rank_correlations_match_scipy(jitter):
    left, right = draw_ratings()
    right = right + jitter * np.random.default_rng(2).standard_normal(200)
    rho, tau = estimate_rank_correlations(Resampler(np.arange(200)), left / 3, right)
    assert rho.value == pytest.approx(stats.spearmanr(left, right).statistic)
    assert tau.value == pytest.approx(stats.kendalltau(left, right).statistic)
    oracle = stats.bootstrap(
        (left, right),
        lambda x, y: stats.kendalltau(x, y).statistic,
        paired=True,
        n_resamples=300,
        method="percentile",
        rng=0,
    )
    assert (tau.low, tau.high) == pytest.approx(tuple(oracle.confidence_interval), abs=0.035)


def test_agreement_interval_is_wide_when_few_items_all_agree():
    left = draw_ratings(12)[0]
    perfect = build_crosstab(left, left)
    for interval in (
        perfect.kappa,
        perfect.estimate_alpha(),
        perfect.estimate_agreement_within(0),
        perfect.estimate_recall(4, ""),
    ):
        assert interval.value == pytest.approx(1) and interval.low < 0.9 and interval.high <= 1


def test_kappa_is_undefined_when_ratings_are_constant():
    same = build_crosstab(np.full(50, 4), np.full(50, 4))
    assert same.kappa.value is None and "same single answer" in same.kappa.reason
    assert same.estimate_alpha().value is None and same.estimate_agreement_within(0).value == 1


@pytest.mark.parametrize("size", [200, 2000])
def test_kappa_interval_clusters_by_case(size):
    left, right = draw_ratings(size)
    copies = np.repeat(np.arange(size), 5)
    once = compute_width(build_crosstab(left, right).kappa)
    assert compute_width(build_crosstab(left[copies], right[copies], cases=copies).kappa) == pytest.approx(
        once, rel=0.1
    )
    assert compute_width(build_crosstab(left[copies], right[copies]).kappa) == pytest.approx(once / 5**0.5, rel=0.15)


def test_kappa_interval_spans_limits_when_one_case():
    kappa = build_crosstab(*draw_ratings(), cases=np.zeros(200, int)).kappa
    assert (kappa.low, kappa.high) == (-1, 1)


def test_kappa_difference_is_significant_when_separate_intervals_overlap():
    people, better = draw_ratings(400)
    worse = np.where(np.arange(400) < 30, 4 - better, better)
    assert build_crosstab(people, worse).kappa.high > build_crosstab(people, better).kappa.low
    difference, p = estimate_kappa_difference(
        Resampler(np.arange(400)), ONE_HOT[people], ONE_HOT[worse], ONE_HOT[better], True
    )
    assert difference.high < 0 and p < 0.025


def test_rater_ceiling_is_met_when_judge_matches_rater_noise():
    rng = np.random.default_rng(3)
    true = rng.integers(5, size=3000)
    *raters, judge = (np.where(rng.random(3000) < 0.3, rng.integers(5, size=3000), true) for _ in range(4))
    with_judge, among_raters, difference = estimate_rater_ceiling(
        Resampler(np.arange(3000)), ONE_HOT[raters].sum(axis=0), ONE_HOT[judge], False
    )
    assert (with_judge.value, among_raters.value) == pytest.approx((0.49, 0.49), abs=0.025)
    assert difference.low < 0 < difference.high


def test_kappa_supports_101_levels():
    scores = np.random.default_rng(4).integers(100, size=300)
    kappa = Crosstab(Resampler(np.arange(300)), np.eye(101)[scores], np.eye(101)[scores + 1], True).kappa
    assert 0.98 < kappa.low < kappa.value < 1
