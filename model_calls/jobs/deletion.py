"""Erase the text of calls, retaining token counts, costs and error codes, and stop calls whose subject is deleted."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from evalweb.deletion import purge_rows
from model_calls.jobs.handler import CallKey, CallResult, JobHandler, load_job_handler
from model_calls.jobs.leases import get_live_leases
from model_calls.jobs.services import cancel_job, lock_job, set_job_state
from model_calls.models import Call, Job, JobState
from model_calls.providers.types import CallError, CallErrorCode, ModelRequest
from projects.models import Project

DISCARDED_JOB_KIND = "discarded"


def erase_calls(calls: QuerySet[Call]) -> None:
    """Clear the requests, responses and errors of `calls`, which also removes them from the cache."""
    calls.update(request=None, reply="", digest="", error="", earlier_errors="")


class DiscardedJobHandler(JobHandler):
    """Sends and stores nothing. It lets a worker cancel the job's provider batches and record their cost."""

    def has_restricted_text(self) -> bool:
        return False

    def build_requests(self, keys: Sequence[CallKey]) -> list[ModelRequest | CallError]:
        return [CallError(CallErrorCode.ERASED, "the subject of this call was deleted")] * len(keys)

    def parse_response(self, key: CallKey, text: str) -> Any:
        return None

    def store_results(self, results: Sequence[CallResult]) -> None:
        erase_calls(self.job.calls.filter(pk__in=[result.call_id for result in results]))

    def simulate_response(self, request: ModelRequest) -> str:
        return ""


def discard_jobs(jobs: QuerySet[Job]) -> None:
    """Cancel `jobs`, so that a reply in flight is charged but not stored. Call `purge_discarded_jobs` next."""
    for job in jobs.defer("shared").order_by("pk"):
        with transaction.atomic():
            if Job.objects.filter(pk=job.pk).update(kind=DISCARDED_JOB_KIND, shared={}, reason=""):
                cancel_job(job)
                job.pendingcalls.filter(batch_id=0).delete()
                job.pendingcalls.update(retry_state=None)


def purge_discarded_jobs() -> None:
    """Delete the calls of discarded jobs, and each job once it has no call in flight and no provider batch."""
    discarded = Job.objects.filter(kind=DISCARDED_JOB_KIND)
    for job in discarded:
        purge_rows(job.calls.all())
    purge_rows(discarded.filter(batches=None).exclude(pk__in=get_live_leases().values("job")))


def discard_project_jobs(project: Project) -> bool:
    """Discard all jobs of `project`. Return whether a worker has yet to cancel or collect a provider batch."""
    discard_jobs(project.jobs.all())
    purge_discarded_jobs()
    return project.jobs.filter(batches__isnull=False).exists()


@transaction.atomic
def drop_pending_calls(job: Job, subjects: QuerySet) -> None:
    """Remove the pending calls about `subjects` from `job`, whose other calls continue."""
    lock_job(job)
    dropped_count, _ = job.pendingcalls.filter(subject__in=subjects).delete()
    job.total -= dropped_count
    job.save(update_fields=["total"])
    if dropped_count and not job.pending:
        set_job_state(job, JobState.DONE)
        load_job_handler(job).on_job_done()
