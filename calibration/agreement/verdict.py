"""Decide whether a judge is trusted on a criterion."""

import math
from typing import NamedTuple

import numpy as np

from calibration.agreement.paired_ratings import PairedRatings, build_crosstab_with_spent_items, get_certifying_mask
from calibration.agreement.schemas import JudgeVerdict, VerdictDecision
from calibration.evidence.arrays import DECLARE_RANDOM_HINT, Evidence, JudgeScores
from evalcore.formatting import format_count
from evalcore.stats.agreement_intervals import CORRELATION_LIMITS, Crosstab
from evalcore.stats.resampling import DRAW_COUNT

# Approximately Pocock's (1977) level for 12 interim analyses, which limits the overall false-trust rate to 5%.
DECIDING_TAIL = 0.01
MIN_SCORED_FRACTION = 0.95
# The smallest sample for which interval coverage has been simulated.
MIN_ITEMS, MIN_CASES = 30, 6

METHOD_DESCRIPTION = (
    "Cohen's kappa against people's answer on blind labels, with quadratic weights on an ordinal scale. "
    f"Its 95% interval is a Bayesian bootstrap by case with {DRAW_COUNT:,} draws, weighted for unequal sampling. "
    f"Trust takes a one-sided {1 - DECIDING_TAIL:.0%} bound above the threshold, {MIN_ITEMS} items or more, "
    f"and a score for {MIN_SCORED_FRACTION:.0%} of the labelled items. "
    "A sampled item with no blind answer counts as unscored, and as a disagreement in that bound."
)

SIMULATED_LABELS_NOTE = " The verdict rests on simulated labels."


class VerdictFinding(NamedTuple):
    reason: str
    decision: VerdictDecision = "not_enough_evidence"
    labels_needed: int | None = None


def compute_verdict(
    evidence: Evidence, judge: JudgeScores, threshold: float = 0.6, random_only: bool = False
) -> JudgeVerdict:
    """If `random_only` is set, use only labels from random draws and fully labelled runs."""
    mask = evidence.filter_blind().random if random_only else None
    return decide_verdict(PairedRatings(evidence, judge, mask), threshold)


def decide_verdict(paired: PairedRatings, threshold: float) -> JudgeVerdict:
    judge, crosstab = paired.judge, paired.crosstab
    lower_bound = None
    if crosstab.kappa.value is not None:
        lower_bound = _compute_deciding_bound(paired.impute_missing(agreeing=False))
    finding = _check_preconditions(paired) or _compare_with_threshold(paired, threshold, lower_bound or 0)
    if finding.decision == "trusted":
        finding = _check_picked_labels(paired, threshold) or _check_random_labels(paired, threshold) or finding
    if finding.decision == "trusted" and (
        with_spent_items := build_crosstab_with_spent_items(paired.evidence, judge, paired.is_paired)
    ):
        lower_bound = min(lower_bound or 0, _compute_deciding_bound(with_spent_items) or 0)
        if lower_bound <= threshold:
            finding = VerdictFinding(
                f"{paired.criterion.scale.kappa_title} with people is {crosstab.kappa.value:.2f} on "
                f"{len(paired.rows):,} items. They leave out revealed items that were not drawn at random, and "
                f"with earlier versions' mistakes on those it is {with_spent_items.kappa.value or 0:.2f}. "
                "Label a random sample of a new run."
            )
    decision_label = finding.decision.replace("_", " ")
    if judge.withdrawn and finding.decision != "not_trusted":
        decision_label = "verdict withdrawn"
        finding = VerdictFinding(f"{judge.withdrawn[0].upper()}{judge.withdrawn[1:]}.")
    error_count = int((paired.is_eligible & judge.failed).sum())
    simulated = paired.evidence.has_simulated_labels(paired.rows)
    return JudgeVerdict(
        judge=judge.name,
        version=judge.number,
        version_id=judge.version_id,
        simulated=judge.simulated,
        simulated_labels=simulated,
        verdict=finding.decision,
        sentence=f"{paired.criterion.id}: {decision_label}. {finding.reason}{SIMULATED_LABELS_NOTE * simulated}",
        kappa=crosstab.kappa,
        threshold=threshold,
        deciding_low=lower_bound,
        labels_needed=finding.labels_needed,
        withdrawn=bool(judge.withdrawn),
        items=len(paired.rows),
        errors=error_count,
        unjudged=int(paired.is_eligible.sum()) - len(paired.rows) - error_count,
        missing=int(paired.is_missing.sum()),
        duplicates=paired.duplicate_count,
        random_items=int(paired.evidence.random[paired.rows].sum()),
        audit_only=judge.tuned,
        quoted=int(np.isin(paired.evidence.items.id[paired.rows], judge.quoted_ids).sum()),
    )


def _compute_deciding_bound(crosstab: Crosstab) -> float | None:
    return crosstab.sampler.compute_bounds(crosstab.kappa_draws, CORRELATION_LIMITS, DECIDING_TAIL)[0]


def _check_preconditions(paired: PairedRatings) -> VerdictFinding | None:
    """Return a finding if the sample is too small or too uniform for kappa to be meaningful."""
    judge, item_count = paired.judge, len(paired.rows)
    if judge.asked.any() and not judge.scored.any():
        noun = "labelled item" if paired.evidence.labelled.all() else "item"
        failed = format_count(int(judge.asked.sum()), noun)
        return VerdictFinding(f"The judge was asked about {failed}, and gave no score. Mend that first.")
    if not item_count:
        needed = None if paired.is_eligible.any() else MIN_ITEMS
        return VerdictFinding(_explain_empty_sample(paired), labels_needed=needed)
    if item_count == 1:
        return VerdictFinding("Only one item has both a label and a score.", labels_needed=MIN_ITEMS - 1)
    used_levels = np.flatnonzero(paired.human_answers.any(axis=0))
    if len(used_levels) == 1:
        all_passed = paired.criterion.scale.is_pass_fail and used_levels[0] == 1
        level = paired.criterion.names[used_levels[0]]
        return VerdictFinding(
            f"People gave all {item_count:,} items the level {level}, so agreement cannot "
            f"be told from chance. Label some {'failing examples' if all_passed else 'at other levels'} too.",
            labels_needed=max(item_count, MIN_ITEMS - item_count),
        )
    return None


def _check_picked_labels(paired: PairedRatings, threshold: float) -> VerdictFinding | None:
    """Return a finding if the judge is trusted only with the labels of hand-picked items."""
    evidence = paired.evidence
    is_picked = (np.bincount(evidence.picked, minlength=len(evidence.items)) > 0) & ~evidence.random
    if not (picked_count := int((is_picked & paired.is_paired).sum())):
        return None
    rest = decide_verdict(paired.exclude_items(is_picked), threshold)
    if rest.verdict == "trusted":
        return None
    others = f"On the rest it is {rest.kappa.format_text('.2f')}. " if rest.kappa.value is not None else ""
    return VerdictFinding(
        f"{paired.criterion.scale.kappa_title} with people is {paired.crosstab.kappa.format_text('.2f')}, but "
        f"{picked_count:,} of the {len(paired.rows):,} items were hand-picked, and those cannot earn trust. "
        f"{others}Label a random sample.",
        labels_needed=rest.labels_needed or MIN_ITEMS,
    )


def _check_random_labels(paired: PairedRatings, threshold: float) -> VerdictFinding | None:
    """Return a finding if kappa exceeds `threshold` only when hand-picked labels are included."""
    hand_picked = np.isin(paired.rows, paired.evidence.undrawn) & ~paired.evidence.census[paired.rows]
    if not hand_picked.any() or (~hand_picked).sum() < MIN_ITEMS:
        return None
    kappa = paired.build_subset_crosstab(paired.is_paired & paired.evidence.random).kappa
    if kappa.value is None or kappa.value > threshold:
        return None
    return VerdictFinding(
        f"{paired.criterion.scale.kappa_title} is above {threshold:g} only with the {hand_picked.sum():,} labels "
        f"that were not drawn at random. On the random ones it is {kappa.format_text('.2f')}.",
        labels_needed=kappa.n,
    )


def _explain_empty_sample(paired: PairedRatings) -> str:
    if not paired.evidence.labelled.any():
        return "There are no blind labels yet."
    if paired.is_eligible.any():
        return f"The judge has no score for any of the {paired.is_eligible.sum():,} labelled items."
    if not (paired.evidence.labelled & paired.judge.asked).any():
        return "The judge has not scored any labelled item."
    if not (paired.evidence.labelled & get_certifying_mask(paired.evidence, paired.judge)).any():
        return "The labels so far were revealed before this version was written, so they cannot certify it."
    return f"None of its labelled items comes from a random draw or a fully labelled run. {DECLARE_RANDOM_HINT}"


def _compare_with_threshold(paired: PairedRatings, threshold: float, lower_bound: float) -> VerdictFinding:
    kappa, item_count, sampled_count = paired.crosstab.kappa, len(paired.rows), int(paired.is_eligible.sum())
    assert kappa.value is not None and kappa.high is not None
    if paired.sampler.case_count < MIN_CASES and item_count >= MIN_CASES:
        reason = f"The {item_count:,} labelled items come from too few cases. Label outputs of other cases."
        return VerdictFinding(reason, labels_needed=MIN_ITEMS)
    title = paired.criterion.scale.kappa_title
    summary = f"{title} with people is {kappa.value:.2f} ({kappa.low:.2f} to {kappa.high:.2f}) on {item_count:,} items"
    distinct_count = paired.distinct_count
    if distinct_count < item_count:
        summary += f" ({distinct_count:,} distinct)"
    best_case = paired.impute_missing(agreeing=True).kappa
    if max(kappa.high, best_case.high or 0) < threshold and distinct_count >= MIN_ITEMS:
        return VerdictFinding(f"{summary}, below {threshold:g}.", "not_trusted")
    if missing_count := int(paired.is_missing.sum()):
        worst_case = paired.impute_missing(agreeing=False).kappa
        sampled_count += missing_count
        is_ambiguous = (worst_case.value or 0) <= threshold < (best_case.value or 0)
        if is_ambiguous or sampled_count - missing_count < MIN_SCORED_FRACTION * sampled_count:
            return VerdictFinding(
                f"{summary}, but {missing_count:,} of the {sampled_count:,} sampled have no blind answer, so it "
                f"could be {worst_case.value or 0:.2f}. Settle those, or have another rater label them."
            )
        # Estimate `labels_needed` from the imputation that has to cross the threshold.
        kappa = worst_case if kappa.value > threshold else best_case
        assert kappa.value is not None and kappa.high is not None
    if lower_bound > threshold and distinct_count >= MIN_ITEMS:
        if item_count >= MIN_SCORED_FRACTION * sampled_count:
            return VerdictFinding(f"{summary}, safely above {threshold:g}.", "trusted")
        return VerdictFinding(
            f"{summary}, but it scored only {item_count:,} of {sampled_count:,}. "
            f"It must score {MIN_SCORED_FRACTION:.0%}."
        )
    assert kappa.value is not None and kappa.high is not None
    half_width = kappa.value - lower_bound if kappa.value > threshold else kappa.high - kappa.value
    distance = abs(kappa.value - threshold)
    needed = estimate_labels_needed(distinct_count, half_width, distance)
    if distance < 0.03 and distinct_count >= MIN_ITEMS:
        reason = f"{summary}, so close to {threshold:g} that it would take {needed:,} more labels or over."
        return VerdictFinding(reason, labels_needed=needed)
    return VerdictFinding(f"{summary}. About {needed:,} more labels should decide it.", labels_needed=needed)


def estimate_labels_needed(item_count: int, half_width: float, distance: float) -> int:
    """Estimate the labels that shrink `half_width` below `distance`, with 10% headroom, assuming 1/sqrt(n)."""
    if item_count < MIN_ITEMS // 2:
        return MIN_ITEMS - item_count
    required_count = item_count * (1.1 * half_width / max(distance, 0.03)) ** 2
    additional_count = max(required_count - item_count, MIN_ITEMS - item_count, 10)
    unit = 10 ** max(1, int(math.log10(additional_count)) - 1)
    return math.ceil(additional_count / unit) * unit
