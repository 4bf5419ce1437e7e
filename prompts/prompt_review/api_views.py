from datetime import datetime

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework.request import Request

from evalcore.errors import ConflictError
from evalcore.schema import ResponseSchema
from evalweb.environ import IN_PROCESS_ENVIRON_KEY
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from model_calls.providers.registry import check_runnable
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from prompts.models import PromptReview
from prompts.prompt_review.comment import ReviewReport, render_review_comment
from prompts.prompt_review.services import ReviewRequest, build_review_report, start_review


class ReviewSummary(ResponseSchema):
    id: int
    created_at: datetime
    base: str
    head: str


def _build_report(access: Access, review: PromptReview) -> ReviewReport:
    return build_review_report(review, reverse("api:review", args=[access.project.slug, review.id]))


@define_endpoint(Permission.SUBMIT, status=202)
def review_prompts(request: Request, access: Access, body: ReviewRequest) -> ReviewReport:
    """Have a model score prompts before and after a change. `evalsite review` builds this request from git."""
    check_runnable([body.model], is_local=bool(request.META.get(IN_PROCESS_ENVIRON_KEY)))
    return _build_report(access, start_review(access, body))


@define_endpoint(Permission.VIEW)
def list_reviews(request: Request, access: Access, query: PageQuery) -> Page[ReviewSummary]:
    """Prompt reviews, newest first."""
    reviews = access.project.reviews.defer("suites")
    return paginate_by_cursor(request, query, reviews, ReviewSummary.model_validate)


@define_endpoint(Permission.VIEW)
def get_review(access: Access, review_id: int) -> ReviewReport:
    """A review's progress and, once its `state` is `done`, its verdict and every score."""
    return _build_report(access, get_object_or_404(access.project.reviews.defer("suites"), pk=review_id))


@define_endpoint(Permission.VIEW)
def download_review_comment(access: Access, review_id: int) -> HttpResponse:
    """A finished review as Markdown."""
    report = get_review.handler(access, review_id)
    if report.state != "done":
        raise ConflictError("The review is still running.")
    return HttpResponse(render_review_comment(report), content_type="text/markdown; charset=utf-8")
