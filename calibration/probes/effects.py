"""Bias effect sizes computed from existing judgments."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from calibration.agreement.paired_ratings import PairedRatings, ScaleRange
from calibration.agreement.schemas import BiasProbes, PositionBias, SystemAgreement
from calibration.evidence.arrays import CategoricalColumn, ItemArrays, JudgeScores
from evalcore.stats import effects
from evalcore.stats.aggregation import Flags, Floats
from evalcore.stats.agreement_intervals import CORRELATION_LIMITS, PROPORTION_LIMITS, check_sample_size
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.resampling import Limits, Resampler

MAX_SYSTEMS = 30
NOMINAL_SCALE_EFFECT = IntervalEstimate.make_undefined(
    "The levels of this scale are not better or worse than each other."
)


def compute_bias_probes(paired: PairedRatings) -> BiasProbes:
    scale, items, judge = paired.criterion.scale, paired.evidence.items, paired.judge
    undefined = check_sample_size(paired.sampler) if scale.has_mean else NOMINAL_SCALE_EFFECT
    return BiasProbes(
        position=compute_position_bias(items, judge),
        length=undefined or _compute_length_bias(paired),
        leniency=undefined or _compute_leniency(paired),
        self_preference=undefined or _compute_self_preference(paired),
        repeat_noise=compute_repeat_noise(items, judge),
    )


def compute_position_bias(items: ItemArrays, judge: JudgeScores) -> PositionBias | None:
    """Use the pairs that were judged in both orders. It needs no labels."""
    if not judge.rows.swapped.any():
        return None
    ab, ba = _split_by_order(judge)
    asked, scored = ab.asked & ba.asked, ab.scored & ba.scored
    same = (ab.answer * ba.answer).sum(axis=1)
    same_outcome = same + (~ab.scored & ~ba.scored)
    systems = np.sort(np.argsort(-np.bincount(items.system.codes[asked]), kind="stable")[:MAX_SYSTEMS])
    estimate = partial(_estimate_masked_mean, items, "No pair has a score in both orders.")
    return PositionBias(
        first_shown=estimate(scored, ab.mean - ba.mean, CORRELATION_LIMITS),
        consistency=estimate(scored, same),
        positional_agreement=estimate(asked, same_outcome),
        by_system=[
            SystemAgreement(system=name, positional_agreement=estimate(members, same_outcome))
            for code in systems
            if (name := items.system.names[code]) and (members := asked & (items.system.codes == code)).any()
        ],
    )


def compute_repeat_noise(items: ItemArrays, judge: JudgeScores) -> IntervalEstimate:
    """Estimate the probability that two repeats of one request give different levels."""
    undefined_reason = "No item was judged twice. Give the judge repeats to measure this."
    if not judge.rows.sample.any():
        return IntervalEstimate.make_undefined(undefined_reason)
    counts = np.stack([order.counts for order in _split_by_order(judge)])
    repeats = counts.sum(axis=2)
    pairs, matching_pairs = (repeats * (repeats - 1)).sum(axis=0), (counts * (counts - 1)).sum(axis=(0, 2))
    return _estimate_masked_mean(items, undefined_reason, pairs > 0, 1 - matching_pairs / np.maximum(pairs, 1))


def compute_perturbation_effect(items: ItemArrays, before: JudgeScores, after: JudgeScores) -> IntervalEstimate:
    """Estimate the mean score gain from `before` to `after`, or on a nominal scale the rate of level changes."""
    both, undefined_reason = before.scored & after.scored, "No item was scored both as it is and altered."
    if not before.criterion.scale.has_mean or not both.any():
        changed = 1 - (before.answer * after.answer).sum(axis=1)
        return _estimate_masked_mean(items, undefined_reason, both, changed)
    scale_range = ScaleRange.from_criterion(before.criterion)
    gains = scale_range.direction * (after.mean - before.mean)[both]
    return scale_range.estimate_mean(Resampler(items.case.codes[both]), gains)


def _split_by_order(judge: JudgeScores) -> tuple[JudgeScores, JudgeScores]:
    rows = judge.rows
    return replace(judge, rows=rows[~rows.swapped]), replace(judge, rows=rows[rows.swapped])


def _estimate_masked_mean(
    items: ItemArrays, undefined_reason: str, mask: Flags, values: Floats, limits: Limits = PROPORTION_LIMITS
) -> IntervalEstimate:
    if not mask.any():
        return IntervalEstimate.make_undefined(undefined_reason)
    return effects.estimate_mean(Resampler(items.case.codes[mask]), values[mask], limits)


def _compute_leniency(paired: PairedRatings) -> IntervalEstimate:
    if paired.criterion.scale.is_pairwise:
        return IntervalEstimate.make_undefined("A choice between two outputs cannot be lenient.")
    return paired.scale_range.estimate_mean(paired.sampler, paired.score_differences)


def _compute_length_bias(paired: PairedRatings) -> IntervalEstimate:
    """Estimate the score gain per doubling of output length, in excess of the gain with human raters."""
    items, rows = paired.evidence.items, paired.rows
    log_length = np.log2(items.length[rows] + 1)
    if paired.criterion.scale.is_pairwise:
        log_length = log_length - np.log2(items.length_b[rows] + 1)
    return _estimate_excess_slope(paired, log_length, "It needs the text of outputs of different lengths.")


def _compute_self_preference(paired: PairedRatings) -> IntervalEstimate:
    """Estimate the judge-minus-human difference on its own model's outputs, relative to other outputs."""
    items, rows = paired.evidence.items, paired.rows
    first, second = (_match_judge_model(paired.judge, each[rows]) for each in (items.author, items.author_b))
    undefined_reason = "It needs labelled outputs from the judge's own model, and from another."
    return _estimate_excess_slope(paired, first - second, undefined_reason)


def _estimate_excess_slope(paired: PairedRatings, covariate: Floats, undefined_reason: str) -> IntervalEstimate:
    known = ~np.isnan(covariate)
    rows, differences = paired.rows[known], paired.score_differences[known]
    sampler, human_means = paired.evidence.build_resampler(rows), paired.evidence.mean[rows]
    return effects.estimate_adjusted_slope(
        sampler, covariate[known], differences, human_means, paired.scale_range.step, undefined_reason
    )


def _match_judge_model(judge: JudgeScores, author: CategoricalColumn) -> Floats:
    """Return 1 where `author` names the judge's model, as `gpt-4_fewshot` does for the judge `gpt-4/strict`."""
    model = (judge.model.partition(":")[2] or judge.model or judge.name.partition("/")[0]).casefold()
    pattern = re.compile(rf"(?<![a-z0-9.-]){re.escape(model)}(?![a-z0-9.-])")
    return np.array([bool(pattern.search(name.casefold())) for name in author.names], float)[author.codes]
