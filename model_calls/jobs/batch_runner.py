"""Run a job through Anthropic's Message Batches API, submitting each batch at most once.

A `ProviderBatch` row is committed before submission. The API has no idempotency key, so a batch left unconfirmed by a
crash or a connection error is looked up in the provider's list before it is resubmitted.
"""

import asyncio
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from contextlib import aclosing
from datetime import timedelta
from itertools import accumulate

from django.db import transaction
from django.utils import timezone
from pydantic_core import to_json

from evalweb.bulk import iter_chunks
from model_calls.jobs.batch_results import collect_batch_results
from model_calls.jobs.budget import CallPrice, RemainingBudget, compute_remaining_budget, get_call_price, record_spend
from model_calls.jobs.call_state import CallState, UsageTotals
from model_calls.jobs.event_loop import EventLoopThread
from model_calls.jobs.handler import JobHandler
from model_calls.jobs.leases import get_live_leases, get_unclaimed_calls
from model_calls.jobs.pending_calls import prepare_calls
from model_calls.jobs.results import save_results
from model_calls.jobs.retry_policy import RETRY_COSTS
from model_calls.jobs.services import JobStopCause, lock_job, set_job_state
from model_calls.models import JobState, Lease, PendingCall, ProviderBatch, StoppedBy
from model_calls.providers.anthropic import AnthropicProvider, RemoteBatch
from model_calls.providers.base import get_timeout_seconds
from model_calls.providers.payloads import build_request_body
from model_calls.providers.types import CallError, CallErrorCode, FatalProviderError
from projects.models import Project

# Well below the provider's limits of 100,000 requests and 256 MB, to bound memory use.
MAX_BATCH_REQUESTS = 10_000
MAX_BATCH_BYTES = 30_000_000
MIN_POLL_INTERVAL, MAX_POLL_INTERVAL = timedelta(seconds=1), timedelta(seconds=60)
LISTING_LAG = timedelta(seconds=60)
CLOCK_SKEW = timedelta(minutes=15)


class BatchJobRunner:
    def __init__(self, handler: JobHandler, provider: AnthropicProvider, loop: EventLoopThread) -> None:
        self.handler, self.job, self.provider, self.loop = handler, handler.job, provider, loop

    def run(self, should_stop: Callable[[], bool]) -> None:
        """Poll the batches that are due and submit unclaimed calls. `JobWorker` calls again for later polls."""
        try:
            for batch in self.job.batches.filter(next_poll_at__lte=timezone.now()).order_by("pk"):
                if self._claim_poll(batch) and not should_stop():
                    self._poll_batch(batch)
            while not should_stop() and self._submit_next_batch():
                pass
        finally:
            self.loop.run(self.provider.close())

    def _claim_poll(self, batch: ProviderBatch) -> bool:
        """Advance `next_poll_at` by compare-and-swap, which excludes other workers until then."""
        now = timezone.now()
        poll_interval = min(max((now - batch.created_at) / 4, MIN_POLL_INTERVAL), MAX_POLL_INTERVAL)
        unchanged = ProviderBatch.objects.filter(pk=batch.pk, next_poll_at=batch.next_poll_at)
        return bool(unchanged.update(next_poll_at=now + poll_interval))

    def _poll_batch(self, batch: ProviderBatch) -> None:
        try:
            if not batch.remote_id and not self._reconcile_unconfirmed_batch(batch):
                return
            remote = self.loop.run(self.provider.get_batch(batch.remote_id))
            if remote is None:
                message = "The provider no longer has a batch of this run. Resume to submit it again."
                self._close_batch(batch, message)
            elif remote.has_ended:
                self._close_batch(batch, collect_batch_results(self.handler, self.provider, self.loop, batch))
            elif self.job.state == JobState.CANCELLED and not batch.cancelled:
                self.loop.run(self.provider.cancel_batch(batch.remote_id))
                ProviderBatch.objects.filter(pk=batch.pk).update(cancelled=True)
        except CallError:
            pass  # the provider retains the batch, and the next poll is already scheduled

    def _reconcile_unconfirmed_batch(self, batch: ProviderBatch) -> bool:
        """Return whether `batch` reached the provider. Request ids are readable only after a batch ends."""
        upload_deadline = batch.created_at + timedelta(seconds=get_timeout_seconds()) + LISTING_LAG
        is_upload_expired = timezone.now() > upload_deadline
        known_ids = set(ProviderBatch.objects.values_list("remote_id", flat=True))
        recent = self.loop.run(self.provider.list_batches_since(batch.created_at - CLOCK_SKEW))
        candidates = [remote for remote in recent if remote.size == batch.size and remote.id not in known_ids]
        for remote in candidates:
            if remote.has_ended and self.loop.run(self._has_tag(remote, batch.tag)):
                batch.remote_id = remote.id
                return bool(ProviderBatch.objects.filter(pk=batch.pk).update(remote_id=remote.id))
        if is_upload_expired and all(remote.has_ended for remote in candidates):
            self._close_batch(batch)
        return False

    async def _has_tag(self, remote: RemoteBatch, tag: str) -> bool:
        async with aclosing(self.provider.iter_batch_results(remote.id)) as results:
            async for request_id, _ in results:
                return request_id.startswith(tag)
        return False

    @transaction.atomic
    def _close_batch(self, batch: ProviderBatch, fatal_error: str = "") -> None:
        """Delete `batch` and requeue its remaining calls. A `fatal_error` stops the job."""
        lock_job(self.job)
        PendingCall.objects.filter(job=self.job, lease_id=0, batch_id=batch.pk).update(batch_id=0)
        ProviderBatch.objects.filter(pk=batch.pk).delete()
        if fatal_error and self.job.state == JobState.RUNNING:
            set_job_state(self.job, JobState.STOPPED, JobStopCause(StoppedBy.PROVIDER, fatal_error))

    def _submit_next_batch(self) -> bool:
        """Submit one batch, and return whether more calls may remain."""
        self.job.refresh_from_db(fields=["state"])
        if self.job.state != JobState.RUNNING or not (ready := self._gather_ready_calls()):
            return False
        batch, ready = self._reserve_batch(ready)
        if batch is None:
            return False
        requests = {f"{batch.tag}-{call.pending_id}": call.request for call in ready}
        try:
            submission = asyncio.wait_for(self.provider.submit_batch(requests), get_timeout_seconds())
            remote_id = self.loop.run(submission)
        except (CallError, FatalProviderError, TimeoutError) as error:
            if _is_definite_rejection(error):
                self._close_batch(batch, f"The provider rejected the batch. {error}")
            return False
        ProviderBatch.objects.filter(pk=batch.pk).update(remote_id=remote_id)
        return True

    def _gather_ready_calls(self) -> list[CallState]:
        """Return the calls for the next batch. Cache hits are stored immediately."""
        ready: list[CallState] = []
        sizes: list[int] = []
        last_id = 0
        while len(ready) < MAX_BATCH_REQUESTS and sum(sizes) < MAX_BATCH_BYTES:
            page_size = min(MAX_BATCH_REQUESTS - len(ready), 200)
            pending_calls = list(get_unclaimed_calls(self.job).filter(id__gt=last_id)[:page_size])
            if not pending_calls:
                break
            last_id = pending_calls[-1].pk
            uncached, completed = prepare_calls(self.handler, pending_calls)
            if completed:
                with transaction.atomic():
                    lock_job(self.job)
                    save_results(self.handler, completed, UsageTotals())
            ready += uncached
            sizes += (len(to_json(build_request_body(self.job.model, call.request))) for call in uncached)
        return ready[: max(bisect_right(list(accumulate(sizes)), MAX_BATCH_BYTES), 1)]

    @transaction.atomic
    def _reserve_batch(self, ready: list[CallState]) -> tuple[ProviderBatch | None, list[CallState]]:
        """Create a `ProviderBatch` for the longest prefix of `ready` that the budgets cover."""
        job = self.job
        lock_job(job)
        unclaimed = get_unclaimed_calls(job).filter(id__lte=ready[-1].pending_id)
        unclaimed_ids = set(unclaimed.values_list("id", flat=True))
        ready = [call for call in ready if call.pending_id in unclaimed_ids]
        if job.state != JobState.RUNNING or not ready:
            return None, []
        spend, project = record_spend(job, UsageTotals()), Project.objects.get(pk=job.project_id)
        reservations: list[Lease | ProviderBatch] = [
            *ProviderBatch.objects.filter(job__project_id=job.project_id),
            *get_live_leases().filter(job__project_id=job.project_id),
        ]
        cumulative_max_costs = list(accumulate(call.max_cost_usd for call in ready))

        def get_price(count: int) -> CallPrice:
            return get_call_price(job, cumulative_max_costs[count - 1] / count)

        def get_budget(count: int) -> RemainingBudget:
            return compute_remaining_budget(job, get_price(count), spend, project, reservations)

        counts = range(1, len(ready) + 1)
        affordable_count = bisect_left(counts, True, key=lambda count: get_budget(count).call_count < count)
        if not affordable_count and not job.batches.exists():
            set_job_state(job, JobState.STOPPED, get_budget(1).stop_cause)
        # Calls that exceed the budget wait until an open batch reports its actual cost.
        job.batches.update(blocks_dispatch=not affordable_count)
        if not (ready := ready[:affordable_count]):
            return None, []
        batch = job.batches.create(
            tag=uuid.uuid4().hex,
            size=len(ready),
            next_poll_at=timezone.now() + MIN_POLL_INTERVAL,
            **get_price(affordable_count).build_reservation(affordable_count),
        )
        for chunk in iter_chunks(call.pending_id for call in ready):
            PendingCall.objects.filter(id__in=chunk).update(batch_id=batch.pk)
        return batch, ready


def _is_definite_rejection(error: Exception) -> bool:
    if isinstance(error, CallError):
        return error.code is CallErrorCode.UNREACHABLE or error.code not in RETRY_COSTS
    return isinstance(error, FatalProviderError)
