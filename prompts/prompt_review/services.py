"""Start a review within its budgets, and build its report."""

from collections.abc import Mapping
from itertools import product
from typing import Annotated

from django.db import transaction
from django.utils import timezone
from pydantic import Field

from evalcore.rubric_spec import Name
from evalcore.schema import InputSchema, compute_digest
from model_calls.jobs.schemas import Dollars
from model_calls.jobs.services import create_job
from model_calls.models import Call, Job, JobState, StoppedBy
from model_calls.providers.prices import find_price
from model_calls.providers.registry import ModelName, ModelString
from model_calls.providers.types import CallErrorCode
from projects.access import Access
from prompts.models import PromptReview
from prompts.prompt_review.comment import ReviewReport
from prompts.prompt_review.findings import (
    ReviewFinding,
    ReviewSuiteResult,
    classify_suite,
    combine_verdicts,
    verify_quote,
)
from prompts.prompt_review.job_handler import flatten_cases, get_reviewed_side, iter_call_keys
from prompts.prompt_review.reviewer_prompt import parse_findings
from prompts.prompt_review.suites import SIDES, ReviewCase, ReviewSuite

CallLimit = Annotated[int, Field(ge=0, le=100_000)]
# Errors caused by the request or the reply. Every other code is a provider failure.
NON_PROVIDER_ERROR_CODES = (
    CallErrorCode.REFUSED,
    CallErrorCode.CUT_OFF,
    CallErrorCode.UNREADABLE,
    CallErrorCode.OFF_SCALE,
    CallErrorCode.TOO_LONG,
)


class ReviewRequest(InputSchema):
    model: ModelString
    base: Name
    head: Name
    suites: list[ReviewSuite] = Field(max_length=50)
    unaffected: list[Name] = Field([], max_length=1000)
    budget_usd: Dollars = Field(2, description="USD for this review.")
    daily_budget_usd: Dollars = Field(10, description="USD for all of the project's reviews in a day (UTC).")
    max_calls: CallLimit = Field(100, description="Replaces `budget_usd` if the model's price is unknown.")
    daily_calls: CallLimit = Field(500, description="Replaces `daily_budget_usd` in the same case.")


@transaction.atomic
def start_review(access: Access, request: ReviewRequest) -> PromptReview:
    """Return the running review with the same digest, or create one. A repeated review mostly hits the cache."""
    project = access.project.lock()
    content = request.model_dump(mode="json")
    digest = compute_digest(content)
    if running := project.reviews.filter(digest=digest, job__state=JobState.RUNNING).first():
        return running
    keys, budget = list(iter_call_keys(request.suites)), None
    todays_jobs = Job.objects.filter(project=project, kind="review", created_at__date=timezone.now().date())
    if find_price(ModelName.parse(request.model)) is None:
        used = sum(
            max(job.unpriced_response_count, job.total * _is_running(job) * (job.budget_usd is None))
            for job in todays_jobs
        )
        calls, limit = _choose_budget(request.max_calls, request.daily_calls, used, "calls of unknown price")
        keys, limited_by = keys[: int(calls)], limit if len(keys) > calls else ""
    else:
        # A running review reserves its whole budget.
        spent = sum(max(job.used_usd, (job.budget_usd or 0) * _is_running(job)) for job in todays_jobs)
        budget, limited_by = _choose_budget(request.budget_usd, request.daily_budget_usd, spent, "USD")
    return project.reviews.create(
        job=create_job(project, "review", request.model, keys, budget_usd=budget),
        digest=digest,
        limited_by=limited_by,
        created_by=access.user,
        **{name: content[name] for name in ("base", "head", "suites", "unaffected")},
    )


def _is_running(job: Job) -> bool:
    return job.state == JobState.RUNNING


def _choose_budget(per_review: float, daily: float, used: float, unit: str) -> tuple[float, str]:
    if per_review <= daily - used:
        return per_review, f"The budget of {per_review:g} {unit} for one review does not cover the rest."
    return max(daily - used, 0), f"The daily budget of {daily:g} {unit} for reviews does not cover the rest."


def build_review_report(review: PromptReview, status_url: str) -> ReviewReport:
    job = review.job
    ended = not _is_running(job)
    calls = list(job.calls.defer("request").order_by("id")) if ended else []
    stopped, is_provider_failure = _get_stop_reason(review, calls) if ended else (None, False)
    suites = _classify_suites(review, {(call.subject, call.step): call for call in calls}) if ended else []
    return ReviewReport(
        id=review.id,
        state="done" if ended else "running",
        model=str(job.model),
        simulated=job.provider == "demo",
        base=review.base,
        head=review.head,
        verdict=combine_verdicts(suites) if ended else None,
        suites=suites,
        unaffected=review.unaffected,
        calls=job.succeeded + job.failed,
        cached=job.cached,
        cost_usd=job.cost_usd,
        stopped=stopped,
        provider_failed=is_provider_failure and job.succeeded == job.cached,
        job_id=job.id,
        status_url=status_url,
    )


def _get_stop_reason(review: PromptReview, calls: list[Call]) -> tuple[str | None, bool]:
    """Return why calls were skipped, or None, and whether the cause is a provider failure."""
    job = review.job
    if job.stopped_by == StoppedBy.RUN_BUDGET:
        return review.limited_by, False
    if job.state != JobState.DONE:
        return job.reason or "It was cancelled.", job.stopped_by != StoppedBy.DAILY_BUDGET
    uncached = [call for call in calls if not call.cached]
    if uncached and all(call.cause and call.cause not in NON_PROVIDER_ERROR_CODES for call in uncached):
        return f"Every call failed. The first said: {uncached[0].error}", True
    return (review.limited_by or None) if job.budget_usd is None else None, False


def _classify_suites(review: PromptReview, calls: Mapping[tuple[int, str], Call]) -> list[ReviewSuiteResult]:
    suites = [ReviewSuite.model_validate(suite) for suite in review.suites]
    subjects = {id(case): subject for subject, (_, case) in enumerate(flatten_cases(suites))}
    results = []
    for suite in suites:
        findings = {}
        for case, side in product(suite.cases, SIDES):
            call = calls.get((subjects[id(case)], get_reviewed_side(suite, side)))
            findings[case.id, side] = _load_findings(case, suite.get_prompt(side) or "", call)
        results.append(classify_suite(suite, findings))
    return results


def _load_findings(case: ReviewCase, prompt: str, call: Call | None) -> dict[str, ReviewFinding]:
    if call and call.reply and not call.cause:
        findings = parse_findings(case, call.reply)
        return {key: verify_quote(finding, prompt) for key, finding in findings.items()}
    problem = (call.error or call.cause or "the reply has been erased") if call else "the model was not asked"
    return {criterion.id: ReviewFinding(problem=problem) for criterion in case.criteria}
