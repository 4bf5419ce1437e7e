import numpy as np
import pytest
from scipy import stats

from tests.support.scored_dataset import PAIRWISE, STARS, ScoredDataset, add_noise, build_score_rows, draw_true_scores

HUMAN_LABELS, GRADES = draw_true_scores(300), draw_true_scores(300, STARS)


def test_ceiling_is_absent_when_raters_share_no_item():
    report = ScoredDataset(
        {"a": HUMAN_LABELS[:150], "b": [None] * 150 + HUMAN_LABELS[150:]}, {"j": add_noise(HUMAN_LABELS, 0.6)}
    ).compute_agreement()
    assert "two or more raters" in report.raters.krippendorff_alpha.reason
    assert report.raters.pairs == [] and not report.raters.rubric_needs_work
    assert report.judges[0].ceiling is None and report.judges[0].replacement_test is None


@pytest.mark.parametrize("noise, needs_work", [(0.1, False), (0.6, True)])
def test_rubric_needs_work_when_raters_disagree(noise, needs_work):
    report = ScoredDataset(
        {"a": HUMAN_LABELS, "b": add_noise(HUMAN_LABELS, noise)}, {"j": [""] * 50 + HUMAN_LABELS[50:]}
    ).compute_agreement()
    assert report.raters.rubric_needs_work == needs_work
    ceiling = report.judges[0].ceiling
    assert ceiling.judge_and_rater.n == ceiling.rater_and_rater.n == 250


def test_replacement_test_matches_paper_on_ordinal_scale():
    raters = np.array([add_noise(GRADES, rate, STARS, seed) for seed, rate in enumerate((0.1, 0.3, 0.6, 0.8), 2)])
    judge = np.array(add_noise(GRADES, 0.5, STARS, 9))
    p_values, advantage = [], []
    for n, rater_scores in enumerate(raters):
        fit_rater, fit_judge = (-np.sqrt(((np.delete(raters, n, 0) - x) ** 2).mean(0)) for x in (rater_scores, judge))
        gap = (fit_rater >= fit_judge).astype(int) - (fit_judge >= fit_rater)
        p_values.append(stats.ttest_1samp(gap, 0.1, alternative="less").pvalue)
        advantage.append((fit_judge >= fit_rater).mean())
    dataset = ScoredDataset({f"r{n}": row.tolist() for n, row in enumerate(raters)}, {"j": judge.tolist()}, STARS)
    test = dataset.compute_judge_agreement(margin=0.1).replacement_test
    assert 0 < test.winning_rate == (stats.false_discovery_control(p_values, method="by") <= 0.05).mean() < 1
    assert test.advantage_probability == pytest.approx(np.mean(advantage))


def test_leaderboard_marks_only_significant_differences():
    judges = {
        "bad": add_noise(HUMAN_LABELS, 0.6, seed=2),
        "good": add_noise(HUMAN_LABELS, 0.2),
        "lucky": HUMAN_LABELS[:8],
    }
    ranked = (
        ScoredDataset({"r": HUMAN_LABELS}, judges | {"alike": ["", *add_noise(HUMAN_LABELS, 0.22)[1:]]})
        .compute_agreement()
        .judges
    )
    assert [judge.judge for judge in ranked] == ["good", "alike", "bad", "lucky"]
    assert [judge.against_leader and judge.against_leader.behind for judge in ranked] == [None, False, True, False]
    assert ranked[1].against_leader.difference.n == 299


@pytest.mark.parametrize("other_judge_count, behind", [(0, True), (6, False)])
def test_leaderboard_corrects_for_number_of_judges(other_judge_count, behind):
    def flip_labels(rows):
        return [{"pass": "fail", "fail": "pass"}[level] if n in rows else level for n, level in enumerate(HUMAN_LABELS)]

    judges = {"first": flip_labels(range(10)), "second": flip_labels(range(10, 36))}
    judges |= {f"poor{n}": flip_labels(range(100)) for n in range(other_judge_count)}
    gap = ScoredDataset({"r": HUMAN_LABELS}, judges).compute_agreement().judges[1].against_leader
    assert gap.difference.high < 0 and gap.behind == behind


def test_slices_flag_only_the_weak_slice():
    scores = add_noise(HUMAN_LABELS, 1)[:50] + add_noise(HUMAN_LABELS, 0.1)[50:]
    columns = {"category": [f"k{n // 50}" for n in range(300)], "system": ["x", "y"] * 150}
    slices = (
        ScoredDataset({"r": HUMAN_LABELS}, {"j": scores}, output=["w" * (n % 30) for n in range(300)], **columns)
        .compute_judge_agreement()
        .slices
    )
    assert [(part.by, part.name) for part in slices if part.weak] == [("category", "k0")]
    assert {part.by for part in slices} == {"category", "system", "level", "length"}


def test_length_bias_controls_for_human_scores():
    grades = [1 + n % 4 for n in range(200)]
    judges = {"fair": [grade + 1 for grade in grades], "wordy": [1 + (grade - 1) * 4 / 3 for grade in grades]}
    report = ScoredDataset(
        {"r": grades}, judges, STARS, output=["w" * (2**grade - 1) for grade in grades]
    ).compute_agreement()
    probes = {judge.judge: judge.probes for judge in report.judges}
    assert probes["fair"].length.low < 0 < probes["fair"].length.high
    assert probes["wordy"].length.value == pytest.approx(1 / 3) and probes["wordy"].length.low > 0
    assert probes["fair"].leniency.value == pytest.approx(1)


@pytest.mark.parametrize("judge_noise, human_noise", [(0.4, 0), (0.3, 0.3)])
def test_probes_report_no_bias_when_judge_is_only_noisy(judge_noise, human_noise):
    true_scores = draw_true_scores(1500, STARS)
    dataset = ScoredDataset(
        {"r": add_noise(true_scores, human_noise, STARS, seed=2)},
        {"gpt-4": add_noise(true_scores, judge_noise, STARS, seed=3)},
        STARS,
        output=["w" * 2 ** (grade + n % 3) for n, grade in enumerate(true_scores)],
        system=["gpt-4" if grade + n % 3 > 4 else "other" for n, grade in enumerate(true_scores)],
    )
    probes = dataset.compute_judge_agreement().probes
    assert all(effect.low < 0 < effect.high for effect in (probes.length, probes.self_preference))


def test_length_bias_is_detected_when_judge_is_noisy():
    true_scores = draw_true_scores(600, STARS)
    scores = [min(5, grade + (n % 3 == 2)) for n, grade in enumerate(add_noise(true_scores, 0.2, STARS))]
    output = ["w" * (10 * grade + 200 * (n % 3 == 2)) for n, grade in enumerate(true_scores)]
    assert (
        ScoredDataset({"r": true_scores}, {"j": scores}, STARS, output=output)
        .compute_judge_agreement()
        .probes.length.low
        > 0
    )


def test_leniency_is_inverted_when_lower_is_better():
    judge = ScoredDataset({"r": [3, 4] * 20}, {"j": [2, 3] * 20}, STARS[::-1]).compute_judge_agreement()
    assert judge.probes.leniency.value == pytest.approx(1)


def test_self_preference_is_detected_when_judge_favours_own_model():
    systems = ["gpt-4_short", "gpt-4o", "other"] * 40
    dataset = ScoredDataset(
        {"r": [2, 3] * 60}, {"gpt-4/strict": [2 + n % 2 + (n % 3 == 0) for n in range(120)]}, STARS, system=systems
    )
    assert dataset.compute_judge_agreement().probes.self_preference.value == pytest.approx(1)


def test_position_bias_uses_both_orders():
    dataset = ScoredDataset({"r": ["a", "b"] * 20}, {}, PAIRWISE)
    dataset.judgments = build_score_rows(["a"] * 10 + ["b"] * 28 + ["", ""], judge="j", order="ab")
    dataset.judgments += build_score_rows(["b"] * 39 + [""], judge="j", order="ba")
    position = dataset.compute_judge_agreement().probes.position
    assert (position.first_shown.value, position.consistency.value) == pytest.approx((10 / 38, 28 / 38))
    assert position.first_shown.low > 0 and position.positional_agreement.value == pytest.approx(29 / 40)


def test_repeats_give_noise_and_split_tied_confusion_counts():
    dataset = ScoredDataset({"r": ["pass"] * 20 + ["fail"] * 20}, {})
    dataset.judgments = build_score_rows(["pass"] * 40, judge="j", sample=0) + build_score_rows(
        ["pass"] * 30 + ["fail"] * 10, judge="j", sample=1
    )
    judge = dataset.compute_judge_agreement()
    assert judge.probes.repeat_noise.value == pytest.approx(0.25)
    assert judge.confusion.counts == [[5, 15], [0, 20]]


@pytest.mark.parametrize("levels", [["fail", "pass"], STARS])
def test_pooled_kappa_equals_pair_kappa_when_there_are_two_raters(levels):
    human_labels = draw_true_scores(300, levels)
    raters = {"a": human_labels, "b": add_noise(human_labels, 0.2, levels)}
    report = ScoredDataset(raters, {"j": add_noise(human_labels, 0.3, levels, 2)}, levels).compute_agreement()
    [pair] = report.raters.pairs
    assert pair.weighted_kappa == report.raters.kappa == report.judges[0].ceiling.rater_and_rater
