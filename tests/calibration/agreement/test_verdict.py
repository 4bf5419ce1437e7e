from dataclasses import replace

import pytest
from sklearn.metrics import cohen_kappa_score

from calibration.agreement.verdict import compute_verdict
from cases.splits import is_audit_case
from tests.support.scored_dataset import STARS, ScoredDataset, add_noise, build_score_rows, draw_true_scores

HUMAN_LABELS = draw_true_scores(300)


def compute_agreement(scores, human_labels=HUMAN_LABELS, **thresholds):
    return ScoredDataset({"r": human_labels}, {"j": scores}).compute_judge_agreement(**thresholds)


def test_verdict_depends_on_kappa_and_threshold():
    assert compute_agreement(add_noise(HUMAN_LABELS, 0.1)).verdict == "trusted"
    assert compute_agreement(add_noise(HUMAN_LABELS, 0.7)).verdict == "not_trusted"
    assert compute_agreement(add_noise(HUMAN_LABELS, 0.1), min_kappa=0.9).verdict == "not_enough_evidence"


def test_deciding_bound_is_below_displayed_interval():
    judge = compute_agreement(add_noise(HUMAN_LABELS, 0.2))
    assert judge.deciding_low < judge.kappa.low
    between = (judge.deciding_low + judge.kappa.low) / 2
    assert compute_agreement(add_noise(HUMAN_LABELS, 0.2), min_kappa=between).verdict == "not_enough_evidence"


@pytest.mark.parametrize("error_count, expected_verdict", [(1, "trusted"), (3, "not_trusted")])
def test_labels_needed_approximates_required_sample_size(error_count, expected_verdict):
    def compute_at_size(size):
        human_labels = [("fail", "pass")[n % 2] for n in range(size)]
        return compute_agreement(
            [human_labels[n - 1] if n % 11 < error_count else human_labels[n] for n in range(size)], human_labels
        )

    needed = compute_at_size(44).labels_needed
    assert f"{needed} more labels" in compute_at_size(44).sentence
    assert compute_at_size(44 + needed).verdict == expected_verdict != compute_at_size(44 + needed // 4).verdict


@pytest.mark.parametrize("missing_score, errors, unjudged", [("", 16, 0), (None, 0, 16)])
def test_verdict_is_undecided_when_over_5_percent_are_unscored(missing_score, errors, unjudged):
    assert compute_agreement([missing_score] * 15 + HUMAN_LABELS[15:]).verdict == "trusted"
    judge = compute_agreement([missing_score] * 16 + HUMAN_LABELS[16:])
    assert (judge.verdict, judge.items, judge.errors, judge.unjudged) == ("not_enough_evidence", 284, errors, unjudged)
    assert "only 284 of 300" in judge.sentence


@pytest.mark.parametrize(
    "human_labels, scores, expected_text",
    [
        (["pass"], HUMAN_LABELS, "Only one item"),
        (["pass"] * 300, ["pass"] * 300, "failing examples"),
        (["fail"] * 300, HUMAN_LABELS, "other levels"),
        (HUMAN_LABELS, [""] * 300, "300 labelled items, and gave no score"),
        (HUMAN_LABELS[:9], [None] * 9 + HUMAN_LABELS, "no score for any of the 9"),
        (HUMAN_LABELS[:20], HUMAN_LABELS, "on 20 items. About"),
    ],
)
def test_verdict_sentence_names_missing_evidence(human_labels, scores, expected_text):
    judge = compute_agreement(scores, human_labels)
    assert judge.verdict == "not_enough_evidence" and expected_text in judge.sentence


def test_verdict_is_undecided_when_cases_are_too_few():
    judge = ScoredDataset(
        {"r": HUMAN_LABELS}, {"j": HUMAN_LABELS}, case_id=[f"c{n % 4}" for n in range(300)]
    ).compute_judge_agreement()
    assert judge.verdict == "not_enough_evidence" and "too few cases" in judge.sentence


def test_report_lists_but_excludes_non_blind_labels():
    dataset = ScoredDataset({}, {"j": HUMAN_LABELS})
    dataset.labels = build_score_rows(HUMAN_LABELS, rater="r", blind=False)
    report = dataset.compute_agreement()
    assert "no blind labels" in report.judges[0].sentence
    assert [(count.labels, count.not_blind) for count in report.raters.counts] == [(0, 300)]


def test_verdict_uses_audit_split_only_when_version_is_tuned():
    audit = [is_audit_case(f"c{n}") for n in range(300)]
    scores = [
        guess if audited else known
        for known, guess, audited in zip(HUMAN_LABELS, add_noise(HUMAN_LABELS, 0.45), audit, strict=True)
    ]
    evidence = ScoredDataset({"r": HUMAN_LABELS}, {"j": scores}).load_evidence()
    assert compute_verdict(evidence, evidence.judges[0]).verdict == "trusted"
    tuned = compute_verdict(evidence, replace(evidence.judges[0], tuned=True))
    assert tuned.verdict != "trusted" and tuned.items == sum(audit)


def test_verdict_excludes_non_random_labels_when_random_only():
    part, whole = (
        ScoredDataset({"r": human_labels}, {"j": HUMAN_LABELS}).load_evidence()
        for human_labels in (HUMAN_LABELS[:100], HUMAN_LABELS)
    )
    assert "random draw" in compute_verdict(part, part.judges[0], random_only=True).sentence
    assert compute_verdict(whole, whole.judges[0], random_only=True).verdict == "trusted"


def test_verdict_uses_weighted_kappa_when_scale_is_ordinal():
    human_labels = draw_true_scores(300, STARS)
    near = [min(5, score + n % 2) for n, score in enumerate(human_labels)]
    judge = ScoredDataset({"r": human_labels}, {"j": near}, STARS).compute_judge_agreement()
    assert judge.kappa.value == pytest.approx(cohen_kappa_score(human_labels, near, weights="quadratic"))
    assert judge.verdict == "trusted" and judge.cohen_kappa.value < 0.6 and judge.within_one.value == pytest.approx(1)


def test_fails_caught_and_passes_kept_equal_per_class_recall():
    judge = compute_agreement(["fail"] * 8 + ["pass"] * 29 + ["fail"] * 3, ["fail"] * 10 + ["pass"] * 30)
    fail_recall, pass_recall = judge.fails_caught, judge.passes_kept
    assert (fail_recall.value, fail_recall.n, pass_recall.value, pass_recall.n) == pytest.approx((0.8, 10, 0.9, 30))
    assert judge.confusion.counts == [[8, 2], [3, 27]] and judge.probes.leniency.value == pytest.approx(-1 / 40)
