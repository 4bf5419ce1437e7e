"""Create, stop, cancel and resume jobs."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from evalcore.errors import InputError
from evalweb.bulk import insert_rows
from model_calls.jobs.handler import CallKey
from model_calls.jobs.tasks import notify_workers
from model_calls.models import Job, JobState, PendingCall, StoppedBy
from model_calls.providers.prices import require_price
from model_calls.providers.registry import ModelName
from projects.models import Project


@transaction.atomic
def create_job(
    project: Project,
    kind: str,
    model: str | ModelName,
    keys: Iterable[CallKey],
    *,
    concurrency: int | None = None,
    budget_usd: float | None = None,
    use_cache: bool = True,
    use_batches: bool = False,
    shared: dict[str, Any] | None = None,
) -> Job:
    """Create a job with a pending call for each of `keys`.

    Store the rows that its `JobHandler` reads in the same transaction. `shared` holds the `ModelRequest` fields that
    all calls have in common, so that they are stored once.
    """
    model_name = ModelName.parse(str(model))
    if budget_usd is not None:
        require_price(model_name)
    if use_batches and model_name.provider != "anthropic":
        raise InputError(f"Only Anthropic's models can be called in batches, and {model_name} is not one.")
    job = Job.objects.create(
        project=project,
        kind=kind,
        provider=model_name.provider,
        model_id=model_name.id,
        concurrency=concurrency,
        budget_usd=budget_usd,
        # A command does not identify a model, so its responses cannot be cached.
        use_cache=use_cache and model_name.provider != "exec",
        use_batches=use_batches,
        shared=shared or {},
    )
    add_pending_calls(job, keys)
    if job.total:
        notify_workers(job)
    else:
        set_job_state(job, JobState.DONE)
    return job


def add_pending_calls(job: Job, keys: Iterable[CallKey]) -> None:
    """Call this in the transaction that created `job`, or from `JobHandler.store_results`."""
    rows = [(job.pk, *key) for key in keys]
    insert_rows(PendingCall, ("job_id", *CallKey._fields), rows)
    Job.objects.filter(pk=job.pk).update(total=F("total") + len(rows))
    job.total += len(rows)


def lock_job(job: Job) -> None:
    """Lock the row of `job` and refresh the instance."""
    fields = [field.attname for field in Job._meta.concrete_fields if field.name != "shared"]
    # `no_key` allows writes to rows that reference the job, so their foreign keys cannot deadlock with it.
    vars(job).update(Job.objects.select_for_update(no_key=True).values(*fields).get(pk=job.pk))


class JobStopCause(NamedTuple):
    stopped_by: StoppedBy
    reason: str


def set_job_state(job: Job, state: JobState, stop_cause: JobStopCause | None = None) -> None:
    job.state = state
    job.stopped_by, job.reason = stop_cause or ("", "")
    job.ended_at = None if state == JobState.RUNNING else timezone.now()
    job.save(update_fields=["state", "stopped_by", "reason", "ended_at"])


@transaction.atomic
def stop_job(job: Job, stopped_by: StoppedBy, reason: str) -> None:
    lock_job(job)
    if job.state == JobState.RUNNING:
        set_job_state(job, JobState.STOPPED, JobStopCause(stopped_by, reason))


@transaction.atomic
def cancel_job(job: Job) -> None:
    """Start no more calls. In-flight calls are already billed, so their results are still stored."""
    lock_job(job)
    if job.state != JobState.DONE:
        set_job_state(job, JobState.CANCELLED)
        job.batches.update(next_poll_at=timezone.now())


@transaction.atomic
def resume_job(job: Job, retry_errors: bool = False, **limits: Any) -> None:
    """Resume the pending calls of `job`. `limits` may change `concurrency` and `budget_usd`."""
    lock_job(job)
    if limits.get("budget_usd") is not None:
        require_price(job.model)
    if retry_errors:
        failures = job.calls.filter(retried=False).exclude(cause="")
        keys = [CallKey(*row) for row in failures.values_list(*CallKey._fields)]
        failures.update(retried=True)
        add_pending_calls(job, keys)
        job.total -= len(keys)
        job.failed -= len(keys)
    for name, value in limits.items():
        setattr(job, name, value)
    job.save(update_fields=["total", "failed", *limits])
    if job.pending:
        set_job_state(job, JobState.RUNNING)
        notify_workers(job)
