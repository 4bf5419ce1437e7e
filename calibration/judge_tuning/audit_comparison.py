"""Compare a proposed judge version with its base version on the audit split."""

from datetime import datetime
from enum import StrEnum

import numpy as np
from django.urls import reverse
from pydantic import Field

from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.verdict import MIN_SCORED_FRACTION
from calibration.estimates.schemas import ComparisonOutcome
from calibration.evidence.arrays import Evidence
from calibration.evidence.selectors import load_labelled_evidence
from calibration.models import JudgeProposal
from evalcore.schema import ResponseSchema
from evalcore.stats.agreement_intervals import estimate_kappa_difference
from evalcore.stats.interval import IntervalEstimate
from judging.models import JudgeVersion, Judgment
from model_calls.jobs.heartbeat import get_stall_reason
from model_calls.models import Job, JobState
from prompts.generation.word_diffs import DiffSpan, diff_words

ONE_SIDED_ALPHA = 0.025
# A proposal fails if its version scores a smaller share of the audit items.
MIN_SCORED_SHARE = 0.5


class ProposalState(StrEnum):
    DRAFTING = "drafting"
    JUDGING = "judging"
    STOPPED = "stopped"
    FAILED = "failed"
    READY = "ready"
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class PairedResult(ResponseSchema):
    """Kappa on the audit items that both versions scored."""

    criterion: str
    criterion_id: int
    before: IntervalEstimate
    after: IntervalEstimate
    gain: IntervalEstimate
    errors_before: int
    errors_after: int
    outcome: ComparisonOutcome = Field(description="Better needs stronger evidence with each try on the same labels.")


class ProposalSummary(ResponseSchema):
    id: int
    judge: str
    criterion: str
    base_version: int
    base_version_id: int
    version: int | None
    version_id: int | None
    simulated: bool
    state: ProposalState
    reason: str = Field(description="Why it has failed, stopped or stalled.")
    job_ids: list[int] = Field(description="The jobs still running.")
    created_at: datetime
    status_url: str


class ProposalResponse(ProposalSummary):
    lessons: int = Field(description="Disagreements in the tune split that it learnt from.")
    tries: int = Field(description="Proposals so far that were tested on some of the same audit labels.")
    diff: list[DiffSpan]
    results: list[PairedResult]


def get_proposal_state(proposal: JudgeProposal) -> tuple[ProposalState, str]:
    if proposal.accepted is not None:
        return ProposalState.ACCEPTED if proposal.accepted else ProposalState.REJECTED, ""
    if proposal.failure:
        return ProposalState.FAILED, proposal.failure
    for job in _list_jobs(proposal):
        if job.state == JobState.RUNNING:
            state = ProposalState.JUDGING if proposal.version_id else ProposalState.DRAFTING
            return state, get_stall_reason(job)
        if job.state != JobState.DONE:
            return ProposalState.STOPPED, job.reason or "It was cancelled."
    if not proposal.version_id:
        return ProposalState.FAILED, "Its version was deleted."
    judgments = Judgment.objects.filter(
        version=proposal.version_id, criterion=proposal.criterion_id, item__in=proposal.audit_ids
    )
    scored_count = judgments.exclude(score=None).values("item").distinct().count()
    if scored_count < MIN_SCORED_SHARE * len(proposal.audit_ids):
        return ProposalState.FAILED, (
            f"The proposed version scored {scored_count:,} of {len(proposal.audit_ids):,} audit items, "
            "which is too few to compare. Read its judge run's errors, then propose again."
        )
    return ProposalState.READY, ""


def summarize_proposal(proposal: JudgeProposal) -> ProposalSummary:
    state, reason = get_proposal_state(proposal)
    base, version = proposal.base, proposal.version
    return ProposalSummary(
        id=proposal.pk,
        judge=base.judge.name,
        criterion=proposal.criterion.key,
        base_version=base.number,
        base_version_id=base.pk,
        version=version.number if version else None,
        version_id=proposal.version_id,
        simulated=base.simulated or (proposal.drafting is not None and proposal.drafting.provider == "demo"),
        state=state,
        reason=reason,
        job_ids=[job.pk for job in _list_jobs(proposal) if job.state == JobState.RUNNING],
        created_at=proposal.created_at,
        status_url=reverse("api:proposal", args=[proposal.project.slug, proposal.pk]),
    )


def serialize_proposal(proposal: JudgeProposal) -> ProposalResponse:
    version, attempt_count = proposal.version, _count_attempts(proposal)
    judged = version is not None and all(job.state == JobState.DONE for job in _list_jobs(proposal))
    mode = "pair" if proposal.criterion.spec.scale.is_pairwise else "single"
    return ProposalResponse(
        **dict(summarize_proposal(proposal)),
        lessons=len(proposal.tuning_item_ids),
        tries=attempt_count,
        diff=diff_words(proposal.base.instructions[mode], version.instructions[mode]) if version else [],
        results=_compare_versions(proposal, version, attempt_count) if version and judged else [],
    )


def _list_jobs(proposal: JudgeProposal) -> list[Job]:
    drafting = [proposal.drafting] if proposal.drafting else []
    return drafting + [job for judge_run in proposal.judge_runs.all() for job in judge_run.jobs]


def _count_attempts(proposal: JudgeProposal) -> int:
    """Count proposals that share audit items, including later ones, since a reader may select the best."""
    others = proposal.project.judgeproposals.filter(criterion=proposal.criterion, version__isnull=False)
    audit_ids, other_ids = (set(proposal.audit_ids), others.exclude(pk=proposal.pk).values_list("audit_ids", flat=True))
    return 1 + sum(not audit_ids.isdisjoint(ids) for ids in other_ids)


def _compare_versions(proposal: JudgeProposal, version: JudgeVersion, attempt_count: int) -> list[PairedResult]:
    """Compare on the proposal's criterion first, then on the others, which share its prompt."""
    criteria = [each.pk for each in version.rubric_version.criteria]
    loaded = load_labelled_evidence(proposal.project, None, criteria, [proposal.base_id, version.pk])
    paired = [evidence for evidence in loaded if len(evidence.judges) == 2]
    results = [_compare_on_criterion(evidence, proposal, attempt_count) for evidence in paired]
    reported = [each for each in results if each.before.n or each.criterion_id == proposal.criterion_id]
    return sorted(reported, key=lambda each: each.criterion_id != proposal.criterion_id)


def _compare_on_criterion(evidence: Evidence, proposal: JudgeProposal, attempt_count: int) -> PairedResult:
    old, new = sorted(evidence.judges, key=lambda judge: judge.version_id != proposal.base_id)
    audited = np.isin(evidence.items.id, proposal.audit_ids)
    shared = PairedRatings(evidence, old, mask=audited).is_paired & PairedRatings(evidence, new).is_paired
    before, after = (PairedRatings(evidence, judge, mask=shared) for judge in (old, new))
    # Items that only the base scored are missing from the gain, and may be the new version's mistakes.
    base_scored = audited & old.scored
    is_complete = (base_scored & new.scored).sum() >= MIN_SCORED_FRACTION * base_scored.sum()
    gain, p_worse = estimate_kappa_difference(
        after.sampler, after.human_answers, after.judge_answers, before.judge_answers, after.is_ordinal
    )
    is_significant = (1 - p_worse) * attempt_count < ONE_SIDED_ALPHA  # Bonferroni correction
    outcome = ComparisonOutcome.NOT_YET_KNOWN
    if gain.high is not None and gain.high < 0:
        outcome = ComparisonOutcome.WORSE
    elif is_complete and is_significant and gain.low is not None and gain.low > 0:
        outcome = ComparisonOutcome.BETTER
    return PairedResult(
        criterion=evidence.criterion.id,
        criterion_id=evidence.criterion_id,
        before=before.crosstab.kappa,
        after=after.crosstab.kappa,
        gain=gain,
        errors_before=(old.failed & audited).sum(),
        errors_after=(new.failed & audited).sum(),
        outcome=outcome,
    )
