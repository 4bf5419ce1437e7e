from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from calibration.judge_tuning.audit_comparison import (
    ProposalResponse,
    ProposalSummary,
    serialize_proposal,
    summarize_proposal,
)
from calibration.judge_tuning.services import ProposalDecision, ProposalRequest, apply_decision, start_proposal
from calibration.models import JudgeProposal
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


def select_proposals(access: Access) -> QuerySet[JudgeProposal]:
    proposals = access.project.judgeproposals.select_related("criterion", "base__judge", "version", "drafting")
    return proposals.prefetch_related("judge_runs__job")


@define_endpoint(Permission.VIEW)
def list_proposals(request: Request, access: Access, query: PageQuery) -> Page[ProposalSummary]:
    """Proposed judge versions, newest first."""
    return paginate_by_cursor(request, query, select_proposals(access), summarize_proposal)


@define_endpoint(Permission.EDIT, status=202)
def create_proposal(access: Access, body: ProposalRequest) -> ProposalResponse:
    """Propose a new version of a judge from its disagreements in the tune split. This makes paid model calls."""
    return serialize_proposal(start_proposal(access, body))


@define_endpoint(Permission.VIEW)
def get_proposal(access: Access, proposal_id: int) -> ProposalResponse:
    """The change to the prompt, the paired result on the audit split, and the tries made on those labels."""
    return serialize_proposal(get_object_or_404(select_proposals(access), pk=proposal_id))


@define_endpoint(Permission.EDIT)
def decide_proposal(access: Access, proposal_id: int, body: ProposalDecision) -> ProposalResponse:
    """Accept a proposal, which makes its version the judge's current one, or reject it."""
    proposal = get_object_or_404(select_proposals(access), pk=proposal_id)
    apply_decision(access, proposal, body)
    return serialize_proposal(proposal)
