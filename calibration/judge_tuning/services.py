"""Propose a better version of a judge, and accept or reject it."""

import numpy as np
from django.db import transaction
from pydantic import Field

from calibration.agreement.audit_split import get_withheld_mask
from calibration.estimates.lookups import CriterionChoice
from calibration.estimates.selectors import load_judge_evidence
from calibration.judge_tuning.audit_comparison import ProposalState, get_proposal_state
from calibration.judge_tuning.tuning_examples import choose_tuning_items, select_usable_items
from calibration.models import JudgeProposal
from evalcore.errors import ConflictError, InputError, Problem
from evalcore.schema import InputSchema
from evalweb.bulk import iter_chunks
from judging.models import Judge
from judging.versions import build_judge_spec, set_current_version
from model_calls.jobs.handler import CallKey
from model_calls.jobs.services import create_job
from model_calls.providers.registry import ModelString
from projects.access import Access
from projects.audit import record_audit_event

MIN_AUDIT_ITEMS, MAX_AUDIT_ITEMS = 10, 1_000


class ProposalRequest(CriterionChoice):
    judge: str = Field(description="The judge's name. Its current version is the starting point.")
    examples: int = Field(4, ge=0, le=12, description="How many disagreements become worked examples.")
    model: ModelString | None = Field(None, description="The model that drafts the guidance. Default: the judge's own.")


class ProposalDecision(InputSchema):
    accept: bool


def start_proposal(access: Access, request: ProposalRequest) -> JudgeProposal:
    """Queue the guidance job. The worker stores the new version, without making it current, and evaluates it."""
    judge = access.project.judges.filter(name=request.judge).first()
    if judge is None or (base := judge.current) is None:
        raise InputError(Problem(f"there is no judge named {request.judge!r}", field="judge"))
    model = request.model or build_judge_spec(base).models[0]
    if "exec" in (model, *build_judge_spec(base).models):
        raise InputError(Problem("exec runs only from the local command line, with --exec-cmd", field="model"))
    criterion = request.resolve_criterion(base.rubric_version.members.all(), "anything")
    evidence, usable = load_judge_evidence(criterion, [base.pk]), select_usable_items(base, [model])
    if not (tuning_item_ids := choose_tuning_items(base, evidence, usable)):
        raise InputError(
            f"{base} has no disagreement with people on {criterion.key} that it could learn from. "
            "Those in the audit split, the holdout, an unfinished queue or its examples do not count."
        )
    is_auditable = get_withheld_mask(evidence) & evidence.filter_blind().labelled & evidence.judges[0].asked
    chunks = iter_chunks(evidence.items.id[is_auditable].tolist())
    audit_ids = sorted(pk for ids in chunks for pk in usable.filter(pk__in=ids).values_list("pk", flat=True))
    if len(audit_ids) < MIN_AUDIT_ITEMS:
        raise InputError(
            f"Comparing two versions requires {MIN_AUDIT_ITEMS} judged items with blind labels in the audit split. "
            f"There are {len(audit_ids)}, not counting those that were revealed or exported. Label more first."
        )
    with transaction.atomic():
        return access.project.judgeproposals.create(
            criterion=criterion,
            base=base,
            tuning_item_ids=tuning_item_ids,
            case_ids=list(usable.filter(pk__in=tuning_item_ids).values_list("case_id", flat=True)),
            examples=request.examples,
            audit_ids=np.random.default_rng(0).permutation(audit_ids)[:MAX_AUDIT_ITEMS].tolist(),
            drafting=create_job(access.project, "guidance", model, [CallKey(base.pk)], use_cache=False),
        )


@transaction.atomic
def apply_decision(access: Access, proposal: JudgeProposal, decision: ProposalDecision) -> None:
    judge = Judge.objects.select_for_update().get(pk=proposal.base.judge_id)
    proposal.refresh_from_db()
    state, _ = get_proposal_state(proposal)
    if proposal.accepted is not None or (decision.accept and state is not ProposalState.READY):
        raise ConflictError(
            f"Proposal {proposal.pk} cannot be {'accepted' if decision.accept else 'rejected'} while it is {state}."
        )
    if decision.accept and proposal.version:
        if judge.current_id != proposal.base_id:
            raise ConflictError(f"{judge.name} has changed since this was proposed. Propose again.")
        for version in (proposal.version, *proposal.version.members.all()):
            set_current_version(version)
        record_audit_event(access, "judge.proposal_accepted", str(proposal.version))
    proposal.accepted = decision.accept
    proposal.save(update_fields=["accepted"])
