import numpy as np
import pytest
from scipy import stats

from evalcore.stats.escalation import choose_held_out_rows, partition_items
from evalcore.stats.features import build_features
from evalcore.stats.score_maps import fit_nominal_map, fit_ordered_map


def test_ordered_map_recovers_levels_from_compressed_scores():
    levels = np.arange(100) % 5
    scores = (levels / 12)[None]
    fitted = fit_ordered_map(scores, levels / 4, np.eye(5)[levels])
    assert (fitted.predict_levels(scores) == levels).all()
    assert fitted.predict_scores(scores) == pytest.approx(levels / 4)


def test_ordered_map_preserves_level_distribution_and_shrinks_scores():
    rng = np.random.default_rng(0)
    levels = rng.integers(5, size=500)
    scores = levels / 4 + rng.normal(0, 0.8, (3, 500))
    fitted = fit_ordered_map(scores, levels / 4, np.eye(5)[levels])
    assert list(np.bincount(fitted.predict_levels(scores))) == list(np.bincount(levels))
    assert fitted.predict_scores(scores).std() < 0.7 * (levels / 4).std()


def test_ordered_map_weights_informative_judge_and_imputes_missing_scores():
    rng = np.random.default_rng(0)
    people = rng.integers(2, size=300)
    scores = np.vstack([people, rng.integers(2, size=(3, 300))]) * 1.0
    fitted = fit_ordered_map(scores, people * 1.0, np.eye(2)[people])
    assert fitted.weights == pytest.approx([1, 0, 0, 0], abs=0.05)
    assert fitted.predict_scores(np.array([[np.nan], [1], [1], [1]])) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("count", [2, 3])
def test_nominal_map_inverts_level_permutation(count):
    people = np.arange(90) % count
    scores = np.eye(3)[(people + 1) % 3].T
    assert (fit_nominal_map(scores, np.eye(3)[people]).predict_levels(scores) == people).all()


def simulate_judged_run(size=1500):
    rng = np.random.default_rng(0)
    probability = rng.beta(0.5, 0.5, size)
    return build_features(probability[None]), np.eye(2)[(rng.random(size) < probability) * 1]


def test_partition_meets_target_on_population():
    (features, answers), rng, meets_target, shares = simulate_judged_run(), np.random.default_rng(1), [], []
    for _ in range(60):
        rows = rng.choice(1500, 400, replace=False)
        held_out_rows = choose_held_out_rows(rows, np.ones(400), 1500, rows)
        partition = partition_items(
            features, answers, np.setdiff1d(rows, held_out_rows), held_out_rows, np.ones(1500, bool), 0.9
        )
        agreed = answers[np.arange(1500), partition.levels][partition.is_automated]
        meets_target.append(agreed.sum() >= 0.9 * len(agreed))
        shares.append(partition.is_automated.mean())
    assert np.mean(meets_target) >= 0.95
    assert np.mean(shares) > 0.3


def test_partition_meets_target_when_errors_are_undersampled():
    size, rng, meets_target = 4000, np.random.default_rng(0), []
    judge, rare = np.arange(size) % 2, np.arange(size) < 520
    people = np.where(np.arange(size) < 220, 1 - judge, judge)
    features, answers, probabilities = (
        build_features(judge[None] * 1.0),
        np.eye(2)[people],
        np.where(rare, 0.007, 0.05),
    )
    for _ in range(100):
        rows = np.flatnonzero(rng.random(size) < probabilities)
        if rare[rows].any():
            held_out_rows = choose_held_out_rows(rows, 1 / probabilities[rows], size, rows)
            partition = partition_items(
                features, answers, np.setdiff1d(rows, held_out_rows), held_out_rows, np.ones(size, bool), 0.95
            )
            agreed = answers[np.arange(size), partition.levels][partition.is_automated]
            meets_target.append(agreed.sum() >= 0.95 * len(agreed))
    assert np.mean(meets_target) >= 0.95


def test_held_out_rows_have_equal_inclusion_probability():
    size = 200_000
    part = np.arange(size) % 3
    probabilities = np.array([0.1, 0.3, 0.7])[part]
    rows = np.flatnonzero(np.random.default_rng(1).random(size) < probabilities)
    held_out_rows = choose_held_out_rows(rows, 1 / probabilities[rows], size, rows)
    left = np.delete(part, np.setdiff1d(rows, held_out_rows))
    assert np.bincount(part[held_out_rows]) / np.bincount(left) == pytest.approx(0.1, abs=0.005)


def test_held_out_rows_vary_by_sample_and_are_stable_under_new_labels():
    rng, everything = np.random.default_rng(0), np.arange(100)
    samples = [rng.choice(100, 60, replace=False) for _ in range(30)]
    splits = [choose_held_out_rows(rows, np.ones(60), 100, rows) for rows in samples]
    assert set(np.concatenate(splits)) == set(everything)
    later = choose_held_out_rows(everything[:90], np.ones(90), 100, samples[0])
    assert set(later) & set(samples[0]) == {row for row in splits[0] if row < 90}


def test_partition_matches_clopper_pearson_and_escalates_unjudged_items():
    size = 200_000
    judge = np.arange(size) % 2
    people = np.where((np.arange(size) >= 100) & (np.arange(size) < 105), 1 - judge, judge)
    held_out_rows, judged = np.arange(100, 200), np.arange(size) < size - 10
    partition = partition_items(
        build_features(judge[None] * 1.0), np.eye(2)[people], np.arange(100), held_out_rows, judged, 0.8
    )
    assert partition.confidence_sets[-1].at_least == pytest.approx(stats.beta.ppf(0.05, 95, 6), abs=1e-3)
    assert (partition.is_automated == judged).all()


def test_partition_search_stops_at_first_failed_test():
    size = 20_000
    judge = np.tile([0, 1, 0.4, 0.6], size // 4)
    is_confident, people = np.isin(judge, [0, 1]), judge.round().astype(int)
    fit = np.arange(200)
    people[np.flatnonzero(~is_confident)[:40]] ^= 1
    held_out_rows = np.concatenate([np.flatnonzero(is_confident)[-10:], np.flatnonzero(~is_confident)[-400:]])
    partition = partition_items(
        build_features(judge[None]), np.eye(2)[people], fit, held_out_rows, np.ones(size, bool), 0.9
    )
    assert partition.confidence_sets[-1].at_least > 0.9 and partition.chosen is None
