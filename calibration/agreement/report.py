"""Build the agreement report from evidence, stored or read from files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from itertools import compress
from pathlib import Path

from calibration.agreement.measures import (
    compute_confusion_matrix,
    compute_measures,
    compute_rater_ceiling,
    run_replacement_test,
)
from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.rater_agreement import compute_rater_agreement
from calibration.agreement.schemas import (
    AgreementReport,
    AgreementThresholds,
    CriterionAgreement,
    Disagreement,
    JudgeAgreement,
    LeaderComparison,
)
from calibration.agreement.slices import compute_slice_disagreements, list_disagreements
from calibration.agreement.verdict import MIN_ITEMS, decide_verdict
from calibration.evidence.arrays import Evidence
from calibration.probes.effects import compute_bias_probes
from evalcore.tabular.source import InputSource
lazy from calibration.evidence.file_loader import FileEvidence

# Lists a judge's largest disagreements, which discloses item-level scores.
type DisagreementLister = Callable[[PairedRatings], list[Disagreement]]


def build_agreement_report(
    evidence: Iterable[Evidence], thresholds: AgreementThresholds, lister: DisagreementLister | None = None
) -> AgreementReport:
    criteria = [_compute_criterion_agreement(each, thresholds, lister) for each in evidence]
    return AgreementReport(criteria=criteria)


def compute_judge_agreement(
    paired: PairedRatings, thresholds: AgreementThresholds, lister: DisagreementLister | None = None
) -> JudgeAgreement:
    return JudgeAgreement(
        **dict(decide_verdict(paired, thresholds.min_kappa)),
        **compute_measures(paired),
        confusion=compute_confusion_matrix(paired),
        ceiling=compute_rater_ceiling(paired),
        replacement_test=run_replacement_test(paired, thresholds.margin),
        slices=compute_slice_disagreements(paired),
        probes=compute_bias_probes(paired),
        disagreeing_items=(paired.distances > 0).sum(),
        disagreements=lister(paired) if lister else None,
    )


def rank_judges(evidence: Evidence) -> list[tuple[PairedRatings, LeaderComparison | None]]:
    """Rank judges by kappa, each compared with the leader. Those with fewer than `MIN_ITEMS` items rank last."""
    ranked = [PairedRatings(evidence, judge) for judge in evidence.judges]
    ranked.sort(key=_get_sort_key, reverse=True)
    return [(each, _compare_with_leader(each, ranked) if rank else None) for rank, each in enumerate(ranked)]


def _compute_criterion_agreement(
    evidence: Evidence, thresholds: AgreementThresholds, lister: DisagreementLister | None
) -> CriterionAgreement:
    return CriterionAgreement(
        criterion=evidence.criterion.id,
        criterion_id=evidence.criterion_id,
        scale=evidence.criterion.scale,
        labelled_items=evidence.items.deduplicate(evidence.filter_blind().labelled).sum(),
        raters=compute_rater_agreement(evidence, thresholds.min_kappa),
        judges=[
            compute_judge_agreement(paired, thresholds, lister).model_copy(update={"against_leader": comparison})
            for paired, comparison in rank_judges(evidence)
        ],
    )


def _get_sort_key(paired: PairedRatings) -> tuple[bool, bool, float]:
    kappa = paired.crosstab.kappa
    return kappa.value is not None, kappa.n >= MIN_ITEMS, kappa.value or 0


def _compare_with_leader(paired: PairedRatings, ranked: Sequence[PairedRatings]) -> LeaderComparison:
    leader = ranked[0]
    shared = paired.is_paired & leader.is_paired
    crosstab = paired.build_subset_crosstab(shared)
    difference, p_value = crosstab.compare_kappa(leader.build_subset_crosstab(shared))
    # The same labels selected the leader, so the Bonferroni correction counts every ordered pair.
    behind = p_value * len(ranked) * (len(ranked) - 1) <= 0.05 and (difference.high or 0) < 0
    return LeaderComparison(leader=leader.judge.title, difference=difference, behind=behind)


def compute_file_agreement(
    files: FileEvidence, thresholds: AgreementThresholds, disagreement_limit: int
) -> AgreementReport:
    rows = files.scores.judgments
    keys = compress(zip(rows.criterion, rows.output_id, rows.judge, strict=True), rows.reason)
    reasons = dict(reversed(list(zip(keys, filter(None, rows.reason), strict=True))))
    notes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for label in files.scores.labels:
        if label.note:
            notes[label.criterion, label.output_id][label.rater] = f"{label.rater}: {label.note}"

    def list_worst(paired: PairedRatings) -> list[Disagreement]:
        items, criterion = list_disagreements(paired, disagreement_limit), paired.criterion.id
        for item in items:
            item.reason = reasons.get((criterion, item.output_id, paired.judge.name), "")
            item.notes = list(notes[criterion, item.output_id].values())
        return items

    return build_agreement_report(files.evidence, thresholds, list_worst)


def describe_sources(sources: Iterable[InputSource]) -> str:
    """List each source's name and SHA-256 prefix, so that the report can be reproduced."""
    descriptions = (
        f"{Path(source.name).name} (SHA-256 {sha256(source.original_data or source.data).hexdigest()[:16]})"
        for source in sources
        if isinstance(source.data, bytes)
    )
    return f"From {', '.join(descriptions)}."
