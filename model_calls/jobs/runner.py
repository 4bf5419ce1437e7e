"""Run one job on one worker: store results, renew the lease and claim calls while requests are in flight."""

import logging
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection, transaction

from model_calls.jobs.budget import get_call_price, record_spend
from model_calls.jobs.call_state import CallState
from model_calls.jobs.dispatcher import DispatcherStatus, DispatchLimits, RequestDispatcher
from model_calls.jobs.event_loop import EventLoopThread
from model_calls.jobs.file_descriptors import get_descriptor_quota, register_descriptor_consumer
from model_calls.jobs.handler import JobHandler
from model_calls.jobs.leases import LeaseManager, LeaseUsage, lock_provider_jobs
from model_calls.jobs.pending_calls import prepare_calls
from model_calls.jobs.results import save_results
from model_calls.jobs.services import JobStopCause, lock_job, set_job_state
from model_calls.models import JobState, PendingCall, StoppedBy
from model_calls.providers.base import ModelProvider

logger = logging.getLogger(__name__)

STATUS_INTERVAL_SECONDS = 0.1
LEASE_RENEWAL_SECONDS = 1
SHUTDOWN_TIMEOUT_SECONDS = 8  # for in-flight requests, which are already billed
DATABASE_TIMEOUT_SECONDS = 60
MIN_CLAIM_COUNT = 64


class JobRunner:
    """Connects the database to a `RequestDispatcher`, which it accesses only through `loop`."""

    def __init__(self, handler: JobHandler, provider: ModelProvider, loop: EventLoopThread) -> None:
        self.handler, self.job, self.loop = handler, handler.job, loop
        self._default_concurrency = provider.default_concurrency
        self._descriptors_per_call = provider.descriptors_per_call
        self.dispatcher = RequestDispatcher(handler, provider, self.max_concurrency)
        self._is_draining = False
        self._limits = DispatchLimits(self.max_concurrency)
        self._completed_without_request: list[CallState] = []  # cache hits and erased subjects
        self._claimed: list[PendingCall] = []
        self._is_queue_empty = False
        self._synced_at = self._reclaimed_at = -float("inf")
        self._database_failed_at: float | None = None
        with transaction.atomic():
            lock_job(self.job)
            self.lease_manager = LeaseManager(self.job)

    @property
    def max_concurrency(self) -> int:
        return self.job.concurrency or self._default_concurrency

    def run(self, should_stop: Callable[[], bool]) -> None:
        """Run until no call is left for this worker. `should_stop` is polled after each status."""
        with register_descriptor_consumer(self):
            try:
                status = self.loop.run(self.dispatcher.wait_for_status(0))
                while self._sync_with_database(status) and not should_stop():
                    timeout_seconds = 0 if self._completed_without_request else STATUS_INTERVAL_SECONDS
                    status = self.loop.run(self.dispatcher.wait_for_status(timeout_seconds))
            finally:
                self._shutdown_dispatcher()

    def _shutdown_dispatcher(self) -> None:
        status = self.loop.run(self.dispatcher.shutdown(SHUTDOWN_TIMEOUT_SECONDS))
        with transaction.atomic():
            lock_job(self.job)
            save_results(self.handler, status.completed + self._completed_without_request, status.totals)
            record_spend(self.job, status.totals)
            self.lease_manager.release_lease()

    def _sync_with_database(self, status: DispatcherStatus) -> bool:
        """Return whether to continue. While the database is unavailable, completed calls stay in memory."""
        if self._can_skip_sync(status):
            return True
        try:
            self._store_and_claim(status)
            has_new_calls = self._enqueue_claimed_calls()
        except (OperationalError, InterfaceError) as error:
            self._wait_for_database(error)
            return True
        self._synced_at, self._database_failed_at = time.monotonic(), None
        if self._is_draining:
            return bool(status.active_count)
        is_busy = status.ready_count or status.active_count or status.backoff_count
        if is_busy or has_new_calls or not self._is_queue_empty:
            return True
        if status.deferred_count:
            self.loop.call_soon(self.dispatcher.resolve_deferred_calls, bool(self.job.response_count))
        return bool(status.deferred_count)

    def _can_skip_sync(self, status: DispatcherStatus) -> bool:
        has_results = status.completed or self._completed_without_request
        has_changes = has_results or status.totals.charge_count or status.fatal_error
        needs_more = self._needs_more_calls(status) or status.max_cost_usd > self._limits.max_cost_usd
        is_lease_recent = time.monotonic() - self._synced_at < LEASE_RENEWAL_SECONDS
        return bool(status.active_count) and is_lease_recent and not has_changes and not needs_more

    def _store_and_claim(self, status: DispatcherStatus) -> None:
        completed = status.completed + self._completed_without_request
        with transaction.atomic():
            lock_provider_jobs(self.job)
            lock_job(self.job)
            if completed:
                self._is_queue_empty = False  # storing a result may add the next step of a prompt chain
            save_results(self.handler, completed, status.totals)
            limits = self._renew_lease(status)
            claimed = self._claim_calls(status)
        self.loop.call_soon(self.dispatcher.acknowledge_status, status)
        self._completed_without_request = []
        self._claimed += claimed
        self._set_limits(limits)

    def _enqueue_claimed_calls(self) -> bool:
        """Return whether any calls were claimed. They stay in `_claimed` after an error, as the lease holds them."""
        if not self._claimed:
            return False
        ready, self._completed_without_request = prepare_calls(self.handler, self._claimed)
        self._claimed = []
        self.loop.call_soon(self.dispatcher.enqueue_calls, ready)
        return True

    def _set_limits(self, limits: DispatchLimits) -> None:
        self._limits = limits
        self.loop.call_soon(self.dispatcher.set_limits, limits)

    def _renew_lease(self, status: DispatcherStatus) -> DispatchLimits:
        job, previous_limits = self.job, self._limits
        price = get_call_price(job, status.max_cost_usd)
        # The dispatcher may be using all of `previous_limits` by now, so they stay reserved until the next sync.
        usage = LeaseUsage(
            max(previous_limits.slot_count, status.active_count),
            max(previous_limits.max_attempt_count - status.finished_attempt_count, status.active_count),
        )
        spend = record_spend(job, status.totals)
        requested_count = 3 * status.concurrency_limit
        allocation = self.lease_manager.renew_lease(self.max_concurrency, usage, requested_count, price, spend)
        budget_stop = allocation.budget_stop if status.ready_count and not status.active_count else None
        stop = JobStopCause(StoppedBy.PROVIDER, status.fatal_error) if status.fatal_error else budget_stop
        if status.fatal_error and budget_stop:  # as when timed-out calls have used up the budget
            stop = JobStopCause(budget_stop.stopped_by, f"{status.fatal_error} {budget_stop.reason}")
        if stop and job.state == JobState.RUNNING:
            set_job_state(job, JobState.STOPPED, stop)
        self._is_draining |= job.state != JobState.RUNNING or not allocation.is_needed
        if self._is_draining:
            return DispatchLimits(self.max_concurrency)
        slot_count = allocation.slot_count
        if self._descriptors_per_call:
            slot_count = min(slot_count, max(get_descriptor_quota() // self._descriptors_per_call, 1))
        max_attempt_count = status.finished_attempt_count + allocation.call_count
        return DispatchLimits(self.max_concurrency, slot_count, max_attempt_count, price.usd)

    def _claim_calls(self, status: DispatcherStatus) -> list[PendingCall]:
        if time.monotonic() - self._reclaimed_at > LEASE_RENEWAL_SECONDS:
            self.lease_manager.reclaim_expired_leases()
            self._reclaimed_at, self._is_queue_empty = time.monotonic(), False
        if not self._needs_more_calls(status):
            return []
        count = max(2 * status.concurrency_limit, MIN_CLAIM_COUNT if self.job.model.is_metered else 0)
        claimed = self.lease_manager.claim_calls(count)
        self._is_queue_empty = len(claimed) < count
        return claimed

    def _needs_more_calls(self, status: DispatcherStatus) -> bool:
        """A backlog keeps the slots full between syncs. The backoff limit stops an outage draining the queue."""
        limit = status.concurrency_limit
        has_capacity = status.ready_count < 2 * limit and status.backoff_count < max(4 * limit, 256)
        return has_capacity and not self._is_draining and not self._is_queue_empty

    def _wait_for_database(self, error: Exception) -> None:
        self._set_limits(DispatchLimits(self.max_concurrency))  # the lease and its slots may have expired
        self._is_queue_empty = False
        if self._database_failed_at is None:
            logger.warning("Database access failed with %s. Retrying.", type(error).__name__)
            self._database_failed_at = time.monotonic()
        has_timed_out = time.monotonic() - self._database_failed_at > DATABASE_TIMEOUT_SECONDS
        if connection.in_atomic_block or has_timed_out:
            raise error
        connection.close()
        time.sleep(STATUS_INTERVAL_SECONDS)
