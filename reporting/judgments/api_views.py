from typing import Any

from django.shortcuts import get_object_or_404
from pydantic import Field
from rest_framework.request import Request

from evalweb.pagination import Page, paginate_by_cursor
from judging.api_views import JudgeRunQuery
from judging.schemas import Id
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from reporting.judgments.selectors import (
    JudgmentDetail,
    JudgmentResponse,
    apply_blinding,
    describe_judgment,
    get_judgment_detail,
    select_project_judgments,
    select_visible_judgments,
)
from reporting.runs.api_views import RevealQuery

ITEM_ORDERING: Any = ("item_id", "id")


class JudgmentQuery(JudgeRunQuery, RevealQuery):
    item_id: Id | None = None
    errors: bool = Field(False, description="Only judgments without a score.")


@define_endpoint(Permission.VIEW)
def list_judgments(request: Request, access: Access, query: JudgmentQuery) -> Page[JudgmentResponse]:
    """List judgments, except those of an unopened holdout. Your later labels of these items are not blind."""
    rows = select_visible_judgments(access, query.run_id, query.version_id, query.item_id)
    rows = rows.filter(score=None) if query.errors else rows
    page = paginate_by_cursor(request, query, rows, describe_judgment, ordering=ITEM_ORDERING)
    return page.model_copy(update={"results": apply_blinding(access, page.results, query.reveal)})


@define_endpoint(Permission.VIEW)
def get_judgment(access: Access, judgment_id: int, query: RevealQuery) -> JudgmentDetail:
    """Get a judgment with its exact request and response. Your later labels of the item are not blind."""
    judgment = get_object_or_404(select_project_judgments(access.project), pk=judgment_id)
    return get_judgment_detail(access, judgment, query.reveal)
