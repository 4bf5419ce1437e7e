from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from calibration.estimates.lookups import find_selected
from calibration.judge_tuning.api_views import select_proposals
from calibration.judge_tuning.audit_comparison import serialize_proposal, summarize_proposal
from calibration.judge_tuning.services import ProposalDecision, ProposalRequest, apply_decision, start_proposal
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import handle_form

PAGE_SIZE = 20


@require_permission(Permission.VIEW, post=Permission.EDIT)
def proposal_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    def handle_post() -> HttpResponse:
        proposal = start_proposal(access, parse_form_data(request.POST, ProposalRequest))
        return redirect("proposal", access.project.slug, proposal.pk)

    def build_context() -> dict[str, Any]:
        judges = list(access.project.judges.filter(current__imported=False).order_by("name"))
        chosen = find_selected(judges, request.GET.get("judge_id"))
        proposal_page = get_requested_page(request, select_proposals(access).order_by("-pk"), PAGE_SIZE)
        return {
            "judges": judges,
            "chosen": chosen,
            "criteria": chosen.current.rubric_version.criteria if chosen and chosen.current else [],
            "page": proposal_page,
            "proposals": list(map(summarize_proposal, proposal_page)),
            "form_values": {"criterion_id": request.GET.get("criterion_id"), "examples": 4},
        }

    return handle_form(request, "judge_tuning/list.html", handle_post, build_context)


@require_permission(Permission.VIEW, post=Permission.EDIT)
def proposal_detail_view(request: HttpRequest, access: Access, proposal_id: int) -> HttpResponse:
    proposal = get_object_or_404(select_proposals(access), pk=proposal_id)

    def handle_post() -> HttpResponse:
        apply_decision(access, proposal, parse_form_data(request.POST, ProposalDecision))
        return redirect(request.path)

    return handle_form(
        request, "judge_tuning/detail.html", handle_post, lambda: {"proposal": serialize_proposal(proposal)}
    )
