import numpy as np
import pytest

from evalcore.stats.corrected_mean import WeightedSample, estimate_corrected_mean
from evalcore.stats.features import build_features
from evalcore.stats.round_weights import SamplingRound, build_weighted_sample
from evalcore.stats.sampling import compute_inclusion_probabilities, draw_balanced_sample
from testkit.simulations.estimate_coverage import build_binary_score_model, simulate_sequential_rounds


def simulate_panel(size):
    rng = np.random.default_rng(0)
    quality = rng.random(size)
    return (quality + rng.normal(0, 0.15, (3, size)) > 0.5) * 1.0, (quality > 0.5) * 1.0


def build_simple_round(frame, rows, strata=None):
    probabilities = np.full(len(rows), len(rows) / frame.sum())
    return SamplingRound(
        frame, np.array(rows), probabilities, np.zeros(len(rows)) if strata is None else np.array(strata)
    )


def build_label_values(size, rows):
    return np.where(np.isin(np.arange(size), rows), 1.0, np.nan)


def test_draw_frequencies_match_inclusion_probabilities():
    scores, people = simulate_panel(120)
    features, rng, frame = build_features(scores), np.random.default_rng(0), np.arange(40, 120)
    earlier = WeightedSample(np.arange(40), people[:40], np.ones(40))
    drawn, stated = np.zeros(120), np.zeros(120)
    for _ in range(1500):
        picks = draw_balanced_sample(features, frame, 8, rng, earlier)
        assert len(set(picks.rows)) == 8
        drawn[picks.rows] += 1 / 1500
        stated[picks.rows] = picks.probabilities
    assert stated[:40].sum() == 0 and stated.sum() == pytest.approx(8)
    assert (np.abs(drawn - stated) <= 4 * np.sqrt(stated / 1500)).all()
    split = scores.std(axis=0) > 0
    assert stated[40:][split[40:]].mean() > 1.3 * stated[40:][~split[40:]].mean()


def test_draw_allocates_proportionally_by_score():
    judge, rng = np.repeat([0.0, 1.0], [100, 900]), np.random.default_rng(0)
    failing = {
        int((draw_balanced_sample(build_features(judge[None]), np.arange(1000), 50, rng).rows < 100).sum())
        for _ in range(30)
    }
    assert failing == {5}


@pytest.mark.parametrize("count", [1, 19, 20, 50])
def test_draw_supports_any_count_when_judge_is_constant(count):
    picks = draw_balanced_sample(build_features(np.ones((1, 20))), np.arange(20), count, np.random.default_rng(0))
    assert len(set(picks.rows)) == min(count, 20)
    assert picks.probabilities == pytest.approx(min(count / 20, 1))


def test_inclusion_probabilities_are_capped_at_one():
    assert compute_inclusion_probabilities(np.array([100.0, 1, 1, 2]), 2) == pytest.approx([1, 0.25, 0.25, 0.5])


def test_weights_are_equal_when_rounds_are_simple_random():
    rounds = [
        build_simple_round(np.arange(100) >= 0, range(10)),
        build_simple_round(np.arange(100) >= 10, range(10, 60)),
    ]
    weights = build_weighted_sample(rounds, build_label_values(100, range(60))).weights
    assert weights / weights[0] == pytest.approx(np.ones(60))


def test_weights_are_unbiased_when_rounds_are_adaptive():
    scores, people = simulate_panel(200)
    features, rng, means = build_features(scores), np.random.default_rng(0), []
    errors = np.abs(people - scores.mean(axis=0))
    for _ in range(400):
        labels, rounds, sample = np.full(200, np.nan), [], None
        for _ in range(2):
            frame = np.isnan(labels)
            picks = draw_balanced_sample(features, np.flatnonzero(frame), 30, rng, sample)
            rounds.append(SamplingRound(frame, picks.rows, picks.probabilities, picks.strata))
            labels[picks.rows] = people[picks.rows]
            sample = build_weighted_sample(rounds, labels)
        means.append((np.average(errors[sample.rows], weights=sample.weights), errors[sample.rows].mean()))
    weighted, unweighted = np.mean(means, axis=0) - errors.mean()
    assert abs(weighted) < 0.004 < 0.015 < unweighted


def test_interval_has_nominal_coverage_when_stopping_is_sequential():
    rng = np.random.default_rng(0)
    low, high = np.array(
        [
            simulate_sequential_rounds(build_binary_score_model(0.85, size=800), 0.08, rng)["corrected"]
            for _ in range(200)
        ]
    ).T
    assert np.mean((low <= 0.85) & (high >= 0.85)) >= 0.93


def test_weighted_sample_includes_picked_labels_only_when_outside_frame():
    values = build_label_values(100, range(30))
    values[:20] = 0
    without = build_weighted_sample([build_simple_round(np.arange(100) >= 20, range(20, 30))], values)
    assert np.average(without.values, weights=without.weights) == pytest.approx(0.8)
    assert list(build_weighted_sample([build_simple_round(np.arange(100) >= 0, range(20, 30))], values).rows) == list(
        range(20, 30)
    )


def test_weights_adjust_for_nonresponse_within_stratum():
    draw = build_simple_round(np.ones(100, bool), range(20), ["low"] * 10 + ["high"] * 10)
    sample = build_weighted_sample([draw], build_label_values(100, [0, 1, *range(10, 20)]))
    assert sample.weights[:2].sum() == pytest.approx(sample.weights[2:].sum())
    assert sample.uncovered_share == 0


def test_interval_widens_when_stratum_has_no_label():
    draw = build_simple_round(np.ones(1000, bool), range(100), ["low"] * 20 + ["high"] * 80)
    sample = build_weighted_sample([draw], build_label_values(1000, range(20, 100)))
    assert sample.uncovered_share == pytest.approx(0.2)
    assert estimate_corrected_mean(sample, None, np.arange(1000)).to_interval().low < 0.8


def test_weighted_sample_merges_disjoint_rounds():
    first, second = (
        build_simple_round(np.arange(100) < 20, range(10)),
        build_simple_round(np.arange(100) >= 20, range(20, 30)),
    )
    assert build_weighted_sample([first], build_label_values(100, range(10))).uncovered_share == pytest.approx(0.8)
    both = build_weighted_sample([first, second], build_label_values(100, [*range(10), *range(20, 30)]))
    assert both.uncovered_share == 0
    assert both.weights[:10].sum() / both.weights.sum() == pytest.approx(0.2)
