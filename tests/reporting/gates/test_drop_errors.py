"""A short, seeded version of `benchmarks/drop_errors.py`."""

from dataclasses import replace

import numpy as np
import pytest

from calibration.estimates.differences import estimate_differences
from evalcore.rubric_spec import CriterionSpec
from reporting.gates.soft_decisions import decide_drop
from testkit.simulations.drop_errors import (
    BLIND_AT_TOP,
    LENIENT,
    RARE_FAILURES,
    DropScenario,
    build_run,
    count_hanna_decisions,
    count_nq301_decisions,
    simulate_drop,
)
from testkit.simulations.gate_errors import (
    CRITERION,
    TRUSTED,
    build_error_rate_lookup,
    build_evidence,
    build_rule,
    measure_outcome_shares,
)


def build_criterion(scale, names):
    return CriterionSpec(id="good", question="Good?", scale=scale, levels=[{"value": name} for name in names])


PAIRWISE = build_criterion("pairwise", ["b", "tie", "a"])
# The judge prefers the first output, and gives it half of the ties.
POSITION_BIASED = DropScenario(
    "pairwise", PAIRWISE, (0.3, 0.2, 0.5), ((0.8, 0.05, 0.15), (0.05, 0.45, 0.5), (0.02, 0.03, 0.95))
)


@pytest.mark.parametrize("scenario", [LENIENT, RARE_FAILURES, BLIND_AT_TOP], ids=lambda scenario: scenario.name)
@pytest.mark.parametrize(("size", "label_count"), [(40, 100), (8000, 100), (8000, 800)])
def test_run_at_the_limit_rarely_passes(scenario, size, label_count):
    assert measure_outcome_shares(40, simulate_drop, scenario, size, label_count, 0.05, 0.05)["pass"] <= 5


@pytest.mark.parametrize(("drop", "expected"), [(0, "pass"), (0.15, "fail")])
def test_run_far_from_the_limit_is_decided(drop, expected):
    assert measure_outcome_shares(20, simulate_drop, LENIENT, 1000, 800, drop, 0.05, 0.1)[expected] >= 90


@pytest.mark.parametrize(("size", "label_count"), [(40, 100), (4000, 100), (4000, 800)])
def test_pairwise_run_at_the_limit_rarely_passes(size, label_count):
    """A tenth of the pairs fall from a win to a tie, which is 5 points."""
    assert measure_outcome_shares(40, simulate_drop, POSITION_BIASED, size, label_count, 0.1, 0.05)["pass"] <= 5


@pytest.mark.parametrize(("tied_share", "expected"), [(0, "pass"), (0.45, "fail")])
def test_pairwise_run_far_from_the_limit_is_decided(tied_share, expected):
    scenario = replace(POSITION_BIASED, confusion=((0.9, 0.05, 0.05), (0.1, 0.8, 0.1), (0.05, 0.05, 0.9)))

    assert measure_outcome_shares(20, simulate_drop, scenario, 1000, 800, tied_share, 0.05, 0.1)[expected] >= 90


@pytest.mark.parametrize("target_level", [0, 1])
def test_nominal_differences_cover_each_level(target_level):
    """A tenth of the outputs leave the last level, which the judge confuses with the second but not the first."""
    criterion = build_criterion("nominal", ["refund", "billing", "other"])
    scenario, cases, covered = replace(POSITION_BIASED, criterion=criterion), np.arange(2000), []
    for rng in map(np.random.default_rng, range(40)):
        levels, old_levels = scenario.sample_levels(rng, 100), scenario.sample_levels(rng, 2000)
        labelled = build_evidence(criterion, np.arange(100), scenario.sample_scores(rng, levels), levels * 1.0)
        is_changed = np.isin(cases, np.flatnonzero(old_levels == 2)[:200])
        new_levels, old_scores = (
            np.where(is_changed, target_level, old_levels),
            scenario.sample_scores(rng, old_levels),
        )
        new_scores = np.where(is_changed, scenario.sample_scores(rng, new_levels), old_scores)
        run = build_run(criterion, cases, new_scores, 1 + cases + 2000 * is_changed)
        baseline = build_run(criterion, cases, old_scores, 1 + cases)
        changes = estimate_differences(
            run.estimation_data, baseline.estimation_data, build_error_rate_lookup(labelled), 1
        )
        expected = (np.bincount(new_levels) - np.bincount(old_levels)) / 2000
        assert [change.basis for change in changes] == ["paired"] * 3
        covered.append([c.difference.low <= e <= c.difference.high for c, e in zip(changes, expected, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.92


def test_drop_is_rejected_on_a_nominal_criterion():
    [(field, message)] = build_rule(max_drop=0.05).iter_scale_errors(build_criterion("nominal", ["refund", "billing"]))

    assert field == "criterion" and "nominal" in message


def test_error_rates_allow_for_skipped_judge_mistakes():
    """Raters skip 4.5% of the sample, all failures that the judge passes. People's score falls by 6 points."""
    counts, cases = [1500, 330, 90, 80], np.arange(8000)
    scores, labels = np.repeat([1.0, 0, 1, 1], counts), np.repeat([1, 0, np.nan, 0], counts)
    labelled = build_evidence(CRITERION, np.arange(2000), scores, labels)
    labelled = replace(labelled, missing=np.flatnonzero(np.isnan(labels)))
    old_scores, is_broken = np.tile([0.0, 1, 1, 1], 2000), np.isin(cases, 1 + 4 * np.arange(480))
    new_scores = np.where(is_broken & (cases < 4 * 317), 0, old_scores)
    run = build_run(CRITERION, cases, new_scores, 1 + cases + 8000 * is_broken)
    baseline = build_run(CRITERION, cases, old_scores, 1 + cases)
    result = decide_drop(build_rule(max_drop=0.059), TRUSTED, run, baseline, build_error_rate_lookup(labelled))

    assert result.outcome == "inconclusive" and result.figure.low < -0.06


def decide_on_scores(content, new_scores, old_scores, max_drop):
    rng = np.random.default_rng(0)
    levels = LENIENT.sample_levels(rng, 800)
    labelled = build_evidence(CRITERION, np.arange(800), LENIENT.sample_scores(rng, levels), levels * 1.0)
    cases = np.arange(len(old_scores))
    run, baseline = (
        build_run(CRITERION, cases, new_scores, content),
        build_run(CRITERION, cases, old_scores, 1 + cases),
    )
    return decide_drop(build_rule(max_drop=max_drop), TRUSTED, run, baseline, build_error_rate_lookup(labelled))


def test_identical_outputs_pass_when_the_judge_is_noisy_and_fails_on_some():
    rng = np.random.default_rng(1)
    new_scores, old_scores = rng.choice([0, 1, np.nan], (2, 30), p=[0.2, 0.7, 0.1])
    result = decide_on_scores(1 + np.arange(30), new_scores, old_scores, 0)

    assert (result.outcome, result.figure.low, result.figure.high) == ("pass", 0, 0)


def test_outputs_without_text_count_as_changed():
    scores = np.tile([0.0, 1, 1, 1], 2000)
    result = decide_on_scores(np.zeros(8000, int), scores, scores, 0.03)

    assert (result.outcome, "on each of the two runs" in result.next_step.text) == ("inconclusive", True)


def test_identical_text_counts_as_changed_when_its_scores_differ():
    assert decide_on_scores(1 + np.arange(200), np.zeros(200), np.ones(200), 0.05).outcome == "fail"


def test_nq301_pairs_meet_the_targets(reference):
    counts = dict(count_nq301_decisions(reference / "data" / "nq301"))

    assert [(each["pairs"], each["wrong"] <= 1) for each in counts.values()] == [(132, True)] * 3
    assert min(counts[judge]["decided"] for judge in ("gpt-4", "text-davinci-003")) >= 35


def test_hanna_intervals_hold_the_difference_of_people(reference):
    _, counts = next(count_hanna_decisions(reference / "data" / "hanna"))

    assert counts["covered"] >= 0.95 * counts["pairs"]
