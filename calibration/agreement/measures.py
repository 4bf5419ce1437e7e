"""Definitions and computation of the agreement measures between a judge and human raters."""

from collections.abc import Callable
from copy import copy
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.rater_agreement import build_sole_pair_crosstab, exclude_tie_breakers
from calibration.agreement.schemas import ConfusionMatrix, RaterCeiling
from evalcore.scales import Scale
from evalcore.stats import alt_test
from evalcore.stats.aggregation import find_nearest_levels
from evalcore.stats.agreement_intervals import NOT_ORDINAL_REASON, check_sample_size, estimate_rater_ceiling
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.ranks import estimate_rank_correlations


class AgreementMeasure(NamedTuple):
    key: str
    title: str
    description: str
    applies_to: Callable[[Scale], bool] = lambda scale: True
    style: str = ".4f"


_IS_GRADED, _IS_PASS_FAIL = attrgetter("is_graded"), attrgetter("is_pass_fail")
MEASURES = [
    AgreementMeasure(
        "weighted_kappa",
        "Weighted kappa",
        "Agreement beyond chance, where a miss costs the square of its distance (quadratic weights).",
        _IS_GRADED,
    ),
    AgreementMeasure(
        "cohen_kappa",
        "Cohen's kappa",
        "Exact agreement beyond chance, unweighted: 1 is perfect, and 0 is no better than guessing.",
    ),
    AgreementMeasure(
        "exact_agreement",
        "Exact agreement",
        "How often the judge gives people's answer. Chance alone can make it high.",
        style=".1%",
    ),
    AgreementMeasure(
        "within_one",
        "Within one level",
        "How often the judge is at most one level away from people.",
        _IS_GRADED,
        ".1%",
    ),
    AgreementMeasure(
        "fails_caught",
        "Fails caught",
        "Of the outputs that people fail, the share that the judge fails too.",
        _IS_PASS_FAIL,
        ".1%",
    ),
    AgreementMeasure(
        "passes_kept",
        "Passes kept",
        "Of the outputs that people pass, the share that the judge passes too.",
        _IS_PASS_FAIL,
        ".1%",
    ),
    AgreementMeasure(
        "krippendorff_alpha",
        "Krippendorff's alpha",
        "Agreement beyond chance, taking the judge and people as two raters.",
    ),
    AgreementMeasure(
        "gwet_ac1", "Gwet's AC1", "Exact agreement beyond chance, by a rule that holds steady when one level dominates."
    ),
    AgreementMeasure("gwet_ac2", "Gwet's AC2", "The same as AC1, with credit for near misses.", _IS_GRADED),
    AgreementMeasure(
        "spearman",
        "Spearman's rho",
        "Whether the judge ranks outputs as people do, even if its scores are shifted.",
        _IS_GRADED,
    ),
    AgreementMeasure(
        "kendall_tau",
        "Kendall's tau",
        "How much more often it puts two outputs in people's order than in the other.",
        _IS_GRADED,
    ),
]


def list_measures(scale: Scale) -> list[AgreementMeasure]:
    """Return the measures that apply to `scale`, starting with the one that decides the verdict."""
    return [measure for measure in MEASURES if measure.applies_to(scale)]


def compute_measures(paired: PairedRatings) -> dict[str, IntervalEstimate]:
    # Copy it, so that its cached bootstrap tables are freed on return.
    crosstab = copy(paired.crosstab)
    sampler, rows, scale = paired.sampler, paired.rows, paired.criterion.scale
    if undefined := check_sample_size(sampler):
        return {measure.key: undefined for measure in MEASURES}
    not_ordinal = IntervalEstimate.make_undefined(NOT_ORDINAL_REASON, sampler.n)
    not_binary = IntervalEstimate.make_undefined("It needs a binary scale.", sampler.n)
    estimates = {each.key: not_binary if each.applies_to is _IS_PASS_FAIL else not_ordinal for each in MEASURES}
    estimates |= {
        "cohen_kappa": crosstab.estimate_unweighted_kappa(),
        "weighted_kappa": crosstab.estimate_weighted_kappa(),
        "krippendorff_alpha": crosstab.estimate_alpha(),
        "gwet_ac1": crosstab.estimate_gwet_ac(weighted=False),
        "exact_agreement": crosstab.estimate_agreement_within(0),
    }
    if scale.has_mean:
        ranks = estimate_rank_correlations(sampler, paired.evidence.mean[rows], paired.judge.mean[rows])
        estimates |= {"spearman": ranks[0], "kendall_tau": ranks[1]}
    if scale.is_graded:
        estimates["gwet_ac2"] = crosstab.estimate_gwet_ac(weighted=True)
        estimates["within_one"] = crosstab.estimate_agreement_within(1)
    if scale.is_pass_fail:
        estimates["fails_caught"] = crosstab.estimate_recall(0, "People failed none of these items.")
        estimates["passes_kept"] = crosstab.estimate_recall(1, "People passed none of these items.")
    return estimates


def compute_confusion_matrix(paired: PairedRatings) -> ConfusionMatrix:
    """Use unweighted counts, so that each cell matches the item list that it links to."""
    counts = (paired.human_answers.T @ paired.judge_answers).round(2)
    ties = (paired.human_answers.max(axis=1) * paired.judge_answers.max(axis=1) < 1).sum()
    return ConfusionMatrix(levels=list(paired.criterion.names), counts=counts.tolist(), ties=ties)


def compute_rater_ceiling(paired: PairedRatings) -> RaterCeiling | None:
    evidence = exclude_tie_breakers(paired.evidence)
    counts = evidence.counts
    rows = paired.rows[counts[paired.rows].sum(axis=1) > 1]
    if len(rows) < 2:
        return None
    sampler, pair = evidence.build_resampler(rows), build_sole_pair_crosstab(evidence, rows)
    answers = paired.judge.answer[rows]
    judge, rater, difference = estimate_rater_ceiling(sampler, counts[rows], answers, paired.is_ordinal, pair)
    return RaterCeiling(judge_and_rater=judge, rater_and_rater=rater, difference=difference)


def run_replacement_test(paired: PairedRatings, margin: float) -> alt_test.AltTestResult | None:
    evidence, judge, points = paired.evidence, paired.judge, paired.criterion.points
    label_counts = evidence.counts.sum(axis=1)
    labels = evidence.labels[(paired.is_paired & (label_counts > 1))[evidence.labels.item]]
    counts, item = evidence.counts[labels.item], labels.item
    if paired.is_ordinal:
        advantage = alt_test.compute_score_advantage(
            counts @ np.array(points), label_counts[item], labels.score, judge.mean[item]
        )
    else:
        advantage = alt_test.compute_level_advantage(
            counts, find_nearest_levels(labels.score, points), judge.answer[item]
        )
    return alt_test.run_alt_test(labels.rater, advantage, margin)
