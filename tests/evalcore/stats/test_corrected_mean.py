import numpy as np
import pytest
from scipy import stats

from evalcore.stats.bounds import approximate_t_quantile
from evalcore.stats.corrected_mean import (
    WeightedSample,
    compute_max_margin,
    estimate_corrected_mean,
    estimate_required_label_count,
    estimate_sample_mean,
)
from evalcore.stats.features import build_features
from evalcore.stats.historical_bias import estimate_bias_adjusted_mean
from evalcore.stats.prediction import predict_scores
from evalcore.stats.round_weights import SamplingRound, build_weighted_sample
from testkit.simulations.estimate_coverage import (
    ScoreModel,
    build_binary_score_model,
    draw_random_labels,
    simulate_difference,
    simulate_random_sample,
)


def simulate_coverage(run_trial, truth, *options, trials=400):
    rng = np.random.default_rng(0)
    low, high = np.array([run_trial(*options, rng)["corrected"] for _ in range(trials)]).T
    assert (low < high).all() and low.min() >= -1 and high.max() <= 1
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("freedom", [2, 3, 10, 99])
def test_t_quantile_matches_scipy(freedom):
    assert approximate_t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.01)


def test_sample_mean_matches_t_interval_when_noise_is_symmetric():
    values = 0.5 + 0.1 * stats.norm.ppf((np.arange(200) + 0.5) / 200)
    interval = estimate_sample_mean(values, np.arange(200), step=0.1).to_interval()
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=1e-4)


def test_corrected_mean_matches_post_stratified_mean():
    judge = np.repeat([0.0, 1.0], [3000, 7000])
    rows = np.concatenate([np.arange(500), 3000 + np.arange(500)])
    values = np.repeat([1.0, 0.0, 1.0, 0.0], [100, 400, 450, 50])
    mean = estimate_corrected_mean(
        WeightedSample(rows, values, np.ones(1000)), build_features(judge[None]), np.arange(10_000)
    )
    assert mean.value == pytest.approx(0.3 * 0.2 + 0.7 * 0.9, abs=0.001)


def test_corrected_mean_applies_sample_weights():
    sample = WeightedSample(np.arange(20), np.repeat([0.0, 1.0], 10), np.repeat([1.0, 9.0], 10))
    assert estimate_corrected_mean(sample, None, np.arange(100)).value == pytest.approx(0.9)


def test_held_out_prediction_excludes_own_label():
    rng = np.random.default_rng(0)
    scores = rng.random((30, 40))
    values = (scores[:3].mean(axis=0) + rng.normal(0, 0.03, 40)).clip(0, 1)
    prediction = predict_scores(build_features(scores), np.arange(40), values, 40)
    assert np.std(values - prediction.held_out) > 1.5 * np.std(values - prediction.fitted)


@pytest.mark.parametrize(
    ("world", "labels"),
    [
        (build_binary_score_model(0.5, size=600), 30),
        (build_binary_score_model(0.9, size=600), 50),
        (build_binary_score_model(0.98, size=600), 30),
        (build_binary_score_model(0.8, case_size=10, size=300), 100),
        (ScoreModel((0.1, 0.2, 0.3, 0.25, 0.15), size=600), 30),
    ],
)
def test_corrected_mean_has_nominal_coverage(world, labels):
    assert simulate_coverage(simulate_random_sample, world.truth, world, labels) >= 0.93


def test_corrected_mean_has_nominal_coverage_when_weights_are_skewed():
    def run_trial(rng):
        people = rng.random(1000) < 0.5
        judge = people ^ (rng.random(1000) < 0.2)
        probabilities = np.where(judge, 0.18, 0.012)
        rows = np.flatnonzero(rng.random(1000) < probabilities)
        sample = WeightedSample(rows, people[rows] * 1.0, 1 / probabilities[rows])
        interval = estimate_corrected_mean(sample, build_features(judge[None] * 1.0), np.arange(1000)).to_interval()
        return {"corrected": (interval.low, interval.high)}

    assert simulate_coverage(run_trial, 0.5) >= 0.93


def test_weighted_sample_reports_undercoverage_only_when_stratified():
    values, rows = np.where(np.arange(1000) < 50, 0, np.nan), np.arange(50)
    stratified, simple = (
        build_weighted_sample([SamplingRound(np.ones(1000, bool), rows, np.full(50, 0.1), np.full(50, name))], values)
        for name in ("low", "")
    )
    assert (0.3 < stratified.uncovered_share <= 0.5, simple.uncovered_share) == (True, 0)


def test_domain_mean_has_nominal_coverage():
    def run_trial(rng):
        people = np.where(rng.random(600) < 0.5, np.nan, rng.random(600) < 0.8)
        judge, rows = (people == 1) ^ (rng.random(600) < 0.1), rng.choice(600, 80, replace=False)
        sample = WeightedSample(rows, people[rows], np.ones(80))
        interval = estimate_corrected_mean(sample, build_features(judge[None] * 1.0), np.arange(600)).to_interval()
        return {"corrected": (interval.low, interval.high)}

    assert 0.93 <= simulate_coverage(run_trial, 0.8) < 0.995


def test_paired_difference_has_nominal_coverage():
    assert (
        simulate_coverage(
            simulate_difference,
            0.05,
            build_binary_score_model(0.9, size=200),
            build_binary_score_model(0.85, size=200),
            40,
            trials=300,
        )
        >= 0.93
    )


@pytest.mark.parametrize(("correlation", "least", "most"), [(0.95, 2, 4), (0, 0.95, 1.05)])
def test_corrected_mean_efficiency_depends_on_judge_correlation(correlation, least, most):
    rng = np.random.default_rng(0)
    people, judge = build_binary_score_model(0.6, correlation=correlation, size=1000).draw_run(rng)
    features, samples = (build_features(judge[None]), [draw_random_labels(people, 100, rng) for _ in range(300)])
    corrected = np.array([estimate_corrected_mean(sample, features, np.arange(1000)).value for sample in samples])
    labels_only = np.array([sample.values.mean() for sample in samples])
    assert least < np.mean((labels_only - people.mean()) ** 2) / np.mean((corrected - people.mean()) ** 2) < most


@pytest.mark.parametrize("judge", [np.ones(500), np.arange(500) % 2.0, np.full(500, np.nan)])
def test_corrected_mean_interval_has_width_when_labels_are_constant(judge):
    sample = WeightedSample(np.arange(30), np.ones(30), np.ones(30))
    interval = estimate_corrected_mean(sample, build_features(judge[None]), np.arange(500)).to_interval()
    assert (interval.value, interval.high) == (1, 1)
    assert interval.low < 0.91


def test_sample_mean_interval_clusters_by_case():
    values = np.repeat(np.arange(20) % 2.0, 10)
    clustered, independent = (
        estimate_sample_mean(values, cases).to_interval() for cases in (np.arange(200) // 10, np.arange(200))
    )
    assert compute_max_margin(clustered) > 3 * compute_max_margin(independent)


def test_required_label_count_grows_as_margin_shrinks():
    mean = estimate_corrected_mean(
        WeightedSample(np.arange(100), np.arange(100) % 2.0, np.ones(100)), None, np.arange(5000)
    )
    assert estimate_required_label_count(0.2, mean, 5000) == 100
    assert estimate_required_label_count(0.05, mean, 5000) == pytest.approx(1.96**2 * 0.25 / 0.05**2, rel=0.08)
    assert estimate_required_label_count(0.01, mean, 5000) is None


def test_bias_adjusted_mean_matches_t_prediction_interval():
    biases = np.array([-0.06, 0.0, 0.03, 0.08])
    raw = estimate_sample_mean(np.arange(200_000) % 2.0, np.arange(200_000))
    interval = estimate_bias_adjusted_mean(raw, 200_000, biases, np.full(4, 0.01)).to_interval()
    assert interval.value == pytest.approx(0.5125)
    assert compute_max_margin(interval) == pytest.approx(
        stats.t.ppf(0.975, 3) * biases.std(ddof=1) * 1.25**0.5, rel=0.01
    )


def test_bias_adjusted_interval_includes_run_margin_and_unscored_items():
    raw = estimate_sample_mean(np.arange(9000) % 2.0, np.arange(9000))
    assert (
        compute_max_margin(estimate_bias_adjusted_mean(raw, 9000, np.zeros(3), np.full(3, 0.08)).to_interval()) >= 0.08
    )
    assert (
        compute_max_margin(estimate_bias_adjusted_mean(raw, 18_000, np.zeros(3), np.full(3, 0.01)).to_interval()) > 0.25
    )
