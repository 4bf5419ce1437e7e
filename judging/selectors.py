"""Read judges, their versions and their runs. Progress counts judgments: one per item, criterion, repeat and order."""

from django.db.models import Count, Q, QuerySet
from django.urls import reverse

from evalcore.schema import build_from_instance
from judging.models import Judge, JudgeRun, JudgeVersion
from judging.panels import UNDECIDED
from judging.schemas import JudgeProgress, JudgeResponse, JudgeVersionResponse
from model_calls.jobs.heartbeat import get_stall_reason
from model_calls.models import Call, Job, JobState, StoppedBy
from model_calls.providers.prices import sum_costs
from model_calls.providers.types import CallErrorCode
from projects.access import Access

# The state of a panel is the first of these that any member is in.
_STATE_PRECEDENCE = (JobState.RUNNING, JobState.STOPPED, JobState.CANCELLED, JobState.DONE)

_PROVIDER_CAUSES = set(CallErrorCode) - {CallErrorCode.ERASED}
_INVALID_REQUEST_CAUSES = (CallErrorCode.REJECTED, CallErrorCode.TOO_LONG)
_REJECTION_CAUSES = (*_INVALID_REQUEST_CAUSES, CallErrorCode.REFUSED)

PROGRESS_RELATIONS = ("project", "run", "job", "version__judge")
RECENT_RUN_COUNT = 20


def describe_judge(judge: Judge) -> JudgeResponse:
    version_ids = sorted(version.pk for version in judge.versions.all())
    return build_from_instance(JudgeResponse, judge, current_version_id=judge.current_id, version_ids=version_ids)


def describe_version(version: JudgeVersion) -> JudgeVersionResponse:
    return build_from_instance(
        JudgeVersionResponse,
        version,
        judge=version.judge.name,
        current=version.judge.current_id == version.pk,
        rubric=version.rubric_version.rubric.name,
        rubric_version=version.rubric_version.number,
        panel=sorted(member.model for member in version.members.all()) if version.is_panel else [],
    )


def get_judge_runs(access: Access) -> QuerySet[JudgeRun]:
    deferred_fields = ("job__shared", "run__totals", "version__instructions", "version__examples")
    return access.project.judge_runs.select_related(*PROGRESS_RELATIONS).defer(*deferred_fields)


def describe_recent_runs(judge_runs: QuerySet[JudgeRun]) -> list[JudgeProgress]:
    return [describe_judge_run(judge_run) for judge_run in judge_runs.order_by("-pk")[:RECENT_RUN_COUNT]]


def describe_judge_run(judge_run: JudgeRun) -> JudgeProgress:
    runs_and_jobs = [(part, part.job) for part in judge_run.get_member_runs() if part.job]
    jobs, criterion_count = [job for _, job in runs_and_jobs], judge_run.criterion_count
    total = max((part.reused + job.total * criterion_count for part, job in runs_and_jobs), default=0)
    if judge_run.job:
        errors, pending = judge_run.job.failed * criterion_count, judge_run.job.pending * criterion_count
    else:
        pending = max((job.pending * criterion_count for job in jobs), default=0)
        errors = min(_count_undecided(judge_run, jobs), total - pending)
    scored = total - errors - pending
    cached_counts = (part.reused + job.cached * criterion_count for part, job in runs_and_jobs)
    timed_call_count = sum(job.timed_calls for job in jobs)
    total_latency_ms = sum(job.total_latency_ms for job in jobs)
    state = min((job.state for job in jobs), key=_STATE_PRECEDENCE.index, default=JobState.DONE)
    stopped_by = next((job.stopped_by for job in jobs if job.stopped_by), "")
    reason = next(filter(None, (job.reason or get_stall_reason(job) for job in jobs)), "")
    if state == JobState.DONE:
        reason, is_total_failure = _describe_failed_calls(runs_and_jobs)
        if is_total_failure:
            state, stopped_by = JobState.STOPPED, StoppedBy.PROVIDER
    return JudgeProgress(
        id=judge_run.pk,
        judge=judge_run.version.judge.name,
        version=judge_run.version.number,
        version_id=judge_run.version_id,
        run=judge_run.run.name if judge_run.run else None,
        run_id=judge_run.run_id,
        purpose=judge_run.purpose,
        simulated=judge_run.version.simulated,
        state=state,
        stopped_by=stopped_by,
        reason=reason,
        total=total,
        scored=scored,
        errors=errors,
        causes=_count_errors_by_cause(judge_run, errors),
        pending=pending,
        cached=min([scored, *cached_counts]),
        cost_usd=sum_costs(job.cost_usd for job in jobs),
        unconfirmed_usd=sum(job.unconfirmed_usd for job in jobs),
        input_tokens=sum(job.input_tokens for job in jobs),
        output_tokens=sum(job.output_tokens for job in jobs),
        mean_latency_ms=round(total_latency_ms / timed_call_count, 1) if timed_call_count else None,
        in_batches=any(job.use_batches for job in jobs),
        job_ids=[job.pk for job in jobs],
        created_at=judge_run.created_at,
        status_url=reverse("api:judge-run", args=[judge_run.project.slug, judge_run.pk]),
    )


def _describe_failed_calls(parts: list[tuple[JudgeRun, Job]]) -> tuple[str, bool]:
    """Return the provider's message for a failed call, and whether a model accepted no call at all."""
    message = ""
    for part, job in parts:
        if not job.failed:
            continue
        failed_calls = job.calls.filter(retried=False).order_by("pk").values_list("error", flat=True)
        # A response to a truncated prompt, or from a content filter, is a rejection with HTTP status 200.
        has_response = job.timed_calls and failed_calls.exclude(cause__in=_REJECTION_CAUSES).exists()
        has_accepted_call = part.reused or job.succeeded or has_response
        if not has_accepted_call and (error := failed_calls.filter(cause__in=_PROVIDER_CAUSES).first()):
            return f"Every call to {job.model} failed. The first error: {error.rstrip('.')}.", True
        if not message and (error := failed_calls.filter(cause__in=_INVALID_REQUEST_CAUSES).first()):
            message = f"A call to {job.model} failed with {error.rstrip('.')}."
    return message, False


def _count_errors_by_cause(judge_run: JudgeRun, error_count: int) -> dict[str, int]:
    if not error_count:
        return {}
    if not judge_run.job:
        return {UNDECIDED: error_count}
    failed = judge_run.job.calls.filter(cause__gt="", retried=False)
    counts = failed.values_list("cause").annotate(calls=Count("*")).order_by("-calls", "cause")
    return {cause: call_count * judge_run.criterion_count for cause, call_count in counts}


def _count_undecided(panel_run: JudgeRun, jobs: list[Job]) -> int:
    item_filter = Q(item__run_id=panel_run.run_id) if panel_run.run_id else Q()
    if panel_run.scope:
        item_filter = Q(item_id__in=Call.objects.filter(job__in=jobs).values("subject"))
    return panel_run.judgments.filter(item_filter, score=None).count()
