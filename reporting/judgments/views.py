import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from evalweb.request_data import parse_form_data
from model_calls.jobs.selectors import get_call_request
from projects.access import Access, Permission
from projects.decorators import require_permission
from reporting.judgments.selectors import (
    apply_blinding,
    describe_judgment,
    get_judgment_detail,
    select_project_judgments,
)
from reporting.runs.api_views import RevealQuery


@require_permission(Permission.VIEW)
def judgment_detail_view(request: HttpRequest, access: Access, judgment_id: int) -> HttpResponse:
    judgment = get_object_or_404(select_project_judgments(access.project), pk=judgment_id)
    detail = get_judgment_detail(access, judgment, parse_form_data(request.GET, RevealQuery).reveal)
    key = {name: getattr(judgment, name) for name in ("item", "criterion", "sample", "order")}
    votes = select_project_judgments(access.project).filter(version__panels=judgment.version, **key)
    described_votes = [describe_judgment(vote) for vote in votes]
    if not detail.hidden:
        # A panel's error still shows its members' scores.
        apply_blinding(access, described_votes, reveal=True)
    context = {"judgment": judgment, "detail": detail, "votes": list(zip(votes, described_votes, strict=True))}
    if judgment.call and detail.call:
        body = json.dumps(detail.call.request, indent=2, ensure_ascii=False)
        context |= {"model_request": get_call_request(judgment.call), "body": body}
    return render(request, "judgments/judgment.html", context)
