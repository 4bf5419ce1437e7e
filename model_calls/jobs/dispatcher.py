"""Send one job's requests concurrently. This runs on the event loop thread and never uses the database."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from model_calls.jobs.call_state import AttemptCharge, CallState, UsageTotals
from model_calls.jobs.concurrency import AdaptiveConcurrencyLimiter, CircuitBreaker, HangDetector, format_outage_message
from model_calls.jobs.handler import JobHandler
from model_calls.jobs.retry_policy import MAX_BACKOFF_SECONDS, RETRY_COSTS
from model_calls.providers.base import ModelProvider
from model_calls.providers.prices import build_cost_function
from model_calls.providers.types import (
    CallError,
    CallErrorCode,
    FatalProviderError,
    ModelResponse,
    ResponseTimeoutError,
    TokenUsage,
)

_THROTTLING_CODES = (CallErrorCode.RATE_LIMITED, CallErrorCode.OVERLOADED, CallErrorCode.TIMED_OUT)


class DispatchLimits(NamedTuple):
    """What the current lease allows the dispatcher to send."""

    max_concurrency: int
    slot_count: int = 0
    #: The reserved budget covers this many attempts since the start, each costing up to `max_cost_usd`.
    max_attempt_count: int = 0
    max_cost_usd: float = 0


class DispatcherStatus(NamedTuple):
    """A snapshot of the dispatcher, which continues within its limits while the snapshot is stored."""

    completed: list[CallState]
    totals: UsageTotals
    ready_count: int
    active_count: int
    backoff_count: int
    deferred_count: int
    finished_attempt_count: int  # successful or not
    concurrency_limit: int
    max_cost_usd: float  # of the next attempt of any unfinished call
    fatal_error: str


class RequestDispatcher:
    """Moves each call from `_ready` through `_active` to `_completed`.

    A retry passes through `_in_backoff`. A failure that may be due to an outage waits in `_deferred`.
    """

    def __init__(self, handler: JobHandler, provider: ModelProvider, max_concurrency: int) -> None:
        job = handler.job
        self.provider, self.parse_response = provider, handler.parse_response
        self.cost_function = build_cost_function(job.model)
        start_at_max = bool(job.concurrency) or not job.model.is_metered
        self.limiter = AdaptiveConcurrencyLimiter(max_concurrency, start_at_max)
        self.circuit_breaker = CircuitBreaker(job.response_count)
        self._limits = DispatchLimits(max_concurrency)
        self._ready: deque[CallState] = deque()
        self._active: dict[asyncio.Task[None], CallState] = {}
        self._in_backoff: dict[int, CallState] = {}
        self._started_attempt_count = self._reported_count = 0
        #: Calls that exhausted their retries with no response to any other call, so an outage is not ruled out.
        self._deferred: list[CallState] = []
        self._suspected_outage: CallError | None = None  # suspends dispatch
        self._completed: list[CallState] = []
        self._charges: list[AttemptCharge] = []
        #: The reason that no call can succeed. It stops the job.
        self._fatal_error = ""
        self._unhandled_exception: BaseException | None = None
        self._paused_until = 0.0
        self._status_changed = asyncio.Event()
        self._hang_detector = HangDetector()
        #: The highest `max_tokens` that a call needed after reasoning used up a lower one.
        self._learned_token_limit = 0
        self._raised_call_ids: set[int] = set()
        #: The highest cost of an attempt that exceeded its reservation, as when a server ignores `max_tokens`.
        self._max_overrun_usd = 0.0

    async def wait_for_status(self, timeout_seconds: float) -> DispatcherStatus:
        """Return the status after `timeout_seconds`, or as soon as it needs a database sync."""
        self._dispatch_ready_calls()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                await self._status_changed.wait()
        if exception := self._unhandled_exception:
            self._unhandled_exception = None
            raise exception
        return self._build_status()

    def set_limits(self, limits: DispatchLimits) -> None:
        self._limits, self.limiter.max_concurrency = limits, limits.max_concurrency
        self._dispatch_ready_calls()

    def enqueue_calls(self, calls: list[CallState]) -> None:
        self._ready += calls
        self._dispatch_ready_calls()

    def acknowledge_status(self, status: DispatcherStatus) -> None:
        """Drop the completed calls and charges of `status`, which the caller has stored."""
        del self._completed[: len(status.completed)]
        del self._charges[: status.totals.charge_count]
        self._reported_count = 0

    def resolve_deferred_calls(self, has_responded: bool) -> None:
        """With no other call left, fail the deferred calls if `has_responded`, and otherwise report an outage."""
        errors = [call.error for call in self._deferred if call.error and call.error.code in RETRY_COSTS]
        if errors and not has_responded:
            self._report_outage(errors[-1])
        else:
            self._completed += self._deferred
            self._deferred = []
        self._status_changed.set()

    async def shutdown(self, timeout_seconds: float) -> DispatcherStatus:
        """Wait up to `timeout_seconds` for in-flight requests, which are already billed, then cancel them."""
        self._limits = DispatchLimits(self.limiter.max_concurrency)
        if self._active:
            await asyncio.wait(list(self._active), timeout=timeout_seconds)
        for task, call in self._active.items():
            if task.cancel():  # the provider may still bill it
                self._charges.append(AttemptCharge(None, None, call.max_cost_usd))
        await asyncio.gather(*self._active, return_exceptions=True)
        await self.provider.close()
        return self._build_status()

    @property
    def _max_active_count(self) -> int:
        return min(self._limits.slot_count, self.limiter.limit)

    def _build_status(self) -> DispatcherStatus:
        self._status_changed.clear()
        self._reported_count = len(self._completed)
        totals = UsageTotals()
        for charge in self._charges:
            totals.add_charge(charge)
        unfinished = chain(self._ready, self._active.values(), self._in_backoff.values(), self._deferred)
        return DispatcherStatus(
            completed=list(self._completed),
            totals=totals,
            ready_count=len(self._ready),
            active_count=len(self._active),
            backoff_count=len(self._in_backoff),
            deferred_count=len(self._deferred),
            finished_attempt_count=self._started_attempt_count - len(self._active),
            concurrency_limit=self.limiter.limit,
            max_cost_usd=max([self._max_overrun_usd, *(call.max_cost_usd for call in unfinished)]),
            fatal_error=self._fatal_error,
        )

    def _dispatch_ready_calls(self) -> None:
        is_suspended = self._fatal_error or self._suspected_outage or self._hang_detector.pending_error
        if is_suspended or time.monotonic() < self._paused_until:
            return
        # Unstored responses count too, so a crash loses at most twice the concurrency limit.
        slot_count = min(self._max_active_count, 2 * self._max_active_count - len(self._completed))
        budgeted_count = self._limits.max_attempt_count - self._started_attempt_count
        for _ in range(min(slot_count - len(self._active), budgeted_count, len(self._ready))):
            self._ready[0].raise_token_limit(self._learned_token_limit)
            if max(self._ready[0].max_cost_usd, self._max_overrun_usd) > self._limits.max_cost_usd:
                return self._status_changed.set()  # the runner must reserve more budget
            self._started_attempt_count += 1
            call = self._ready.popleft()
            task = asyncio.create_task(self._run_attempt(call))
            self._active[task] = call
            task.add_done_callback(self._on_attempt_done)

    def _on_attempt_done(self, task: asyncio.Task[None]) -> None:
        del self._active[task]
        if not task.cancelled() and (exception := task.exception()):
            self._unhandled_exception = exception
        if self._suspected_outage and not self._active:
            self._report_outage(self._suspected_outage)
        timeout_error = self._hang_detector.pending_error
        if timeout_error and not self._active and self._hang_detector.finish_round():
            advice = "If it is only slow, raise EVALSITE_CALL_TIMEOUT or lower the concurrency."
            self._fatal_error = f"{format_outage_message(timeout_error)} {advice}"
        self._dispatch_ready_calls()
        has_backlog = 2 * (len(self._completed) - self._reported_count) > self._max_active_count
        if not self._active or self._fatal_error or has_backlog:
            self._status_changed.set()

    async def _run_attempt(self, call: CallState) -> None:
        call.prepare_retry()
        call.attempt_count += 1
        started_at = time.perf_counter()
        call.sent_request = request = call.build_next_request()
        try:
            response = await self.provider.send_request(request)
        except FatalProviderError as error:
            self._fatal_error = str(error)
        except CallError as error:
            call.sent_request = error.request or request
            if call.reduce_request(error):
                call.earlier_errors.append(str(error))
                self._ready.appendleft(call)
            else:
                self._handle_error(call, error, time.perf_counter() - started_at)
        else:
            call.sent_request = response.request or request
            call.latency_ms = round((time.perf_counter() - started_at) * 1000)
            self._handle_response(call, response)

    def _handle_response(self, call: CallState, response: ModelResponse) -> None:
        self.limiter.record_success()
        self.circuit_breaker.record_response()
        self._hang_detector.reset()
        self._record_charge(call, response)
        call.record_response(response, self.parse_response)
        if call.needs_more_reasoning_tokens:
            self._raised_call_ids.add(call.pending_id)
        elif call.pending_id in self._raised_call_ids and not call.error:
            self._learned_token_limit = max(self._learned_token_limit, call.request.max_tokens)
        if call.should_retry:
            call.prepare_retry()  # updates `max_cost_usd`, which must be reserved before dispatch
            self._ready.appendleft(call)
        else:
            self._completed.append(call)
        # The provider is available, so calls deferred after a transient error get one more attempt.
        for deferred in self._deferred:
            is_transient = deferred.error and deferred.error.code in RETRY_COSTS
            (self._ready if is_transient else self._completed).append(deferred)
        self._deferred, self._suspected_outage = [], None

    def _record_charge(self, call: CallState, response: ModelResponse) -> None:
        charge = call.charge_response(response, self.cost_function)
        self._charges.append(charge)
        if charge.usd and charge.usd > charge.max_cost_usd:
            self._max_overrun_usd = max(self._max_overrun_usd, charge.usd)

    def _charge_failed_attempt(self, call: CallState, error: CallError) -> None:
        if error.usage:
            call.exempt_response_count += 1
            self._record_charge(call, ModelResponse("", usage=error.usage))
        elif error.code is CallErrorCode.TIMED_OUT:
            is_unpriced = self.cost_function(TokenUsage(input=1)) is None
            charge = AttemptCharge(None, None, call.max_cost_usd, is_unpriced)
            self._charges.append(charge)
            call.totals.add_charge(charge)

    def _handle_error(self, call: CallState, error: CallError, elapsed_seconds: float) -> None:
        breaker, response_count = self.circuit_breaker, self.circuit_breaker.response_count
        is_first_failure = call.attempt_count == 1
        if error.code is CallErrorCode.RATE_LIMITED and call.response_count_at_last_failure < response_count:
            # Other calls are succeeding, so this one is only waiting for its share of a quota.
            call.refund_rate_limit_retries()
            is_first_failure = True
        call.response_count_at_last_failure = response_count
        if call.attempt_count <= 2:
            call.response_count_at_first_retry = response_count
        call.record_error(error)
        self._charge_failed_attempt(call, error)
        # An error that the same request had in an earlier job is no evidence of an outage.
        is_new_error = error.code not in call.known_error_codes
        if is_new_error:
            breaker.record_failure(error.code, is_first_attempt=is_first_failure)
        if isinstance(error, ResponseTimeoutError) and breaker.seconds_since_response > elapsed_seconds / 2:
            if is_new_error:
                self._hang_detector.record_timeout(error, is_first_failure, bool(response_count))
        elif error.code in _THROTTLING_CODES:
            self._throttle_dispatch(error)
        self._route_failed_call(call, error, is_new_error)

    def _route_failed_call(self, call: CallState, error: CallError, is_new_error: bool) -> None:
        breaker = self.circuit_breaker
        is_outage = is_new_error and breaker.is_outage(error.code)
        if is_outage and call.attempt_count > 1 and breaker.has_outage_timed_out(error.code):
            self._report_outage(error)
        elif call.should_retry or (is_outage and breaker.response_count):
            # An outage is probably temporary if the provider has already responded to this job.
            self._in_backoff[call.pending_id] = call
            delay_seconds = call.compute_backoff_seconds()
            asyncio.get_running_loop().call_later(delay_seconds, self._requeue_after_backoff, call)
        elif is_outage:
            # Errors arrive sooner than responses, so the in-flight calls must confirm the outage.
            self._deferred.append(call)
            self._suspected_outage = error
        elif is_new_error and breaker.is_possible_outage(error.code, call.response_count_at_first_retry):
            self._deferred.append(call)
        else:
            self._completed.append(call)

    def _report_outage(self, error: CallError) -> None:
        """Stop the job. The calls that failed during the outage stay pending, so the job can be resumed."""
        self._fatal_error = format_outage_message(error)

    def _throttle_dispatch(self, error: CallError) -> None:
        if self.limiter.limit == 1:
            self._paused_until = time.monotonic() + min(error.retry_after or 0.1, MAX_BACKOFF_SECONDS)
        self.limiter.record_throttling()

    def _requeue_after_backoff(self, call: CallState) -> None:
        del self._in_backoff[call.pending_id]
        if call.error and call.error.code in (CallErrorCode.TIMED_OUT, CallErrorCode.RATE_LIMITED):
            self._ready.append(call)  # untried calls show sooner whether every call fails
        else:
            self._ready.appendleft(call)
        self._dispatch_ready_calls()
