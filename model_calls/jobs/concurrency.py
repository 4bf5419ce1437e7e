"""Infer a provider's capacity and availability from its responses."""

import time

from model_calls.jobs.retry_policy import RETRY_COSTS
from model_calls.providers.types import CallError, CallErrorCode

INITIAL_CONCURRENCY = 16
# Each throttling error removes one slot and four successes restore it. The limit therefore converges to the
# provider's capacity, and errors unrelated to load do not lower it at rates of up to one in five.
THROTTLED_INCREMENT = 0.25
RECOVERY_SUCCESS_COUNT = 100

OUTAGE_FAILURE_COUNT = 20
OUTAGE_TIMEOUT_SECONDS = 60
RATE_LIMIT_TIMEOUT_FACTOR = 2  # a quota window can last all of `OUTAGE_TIMEOUT_SECONDS`
MIN_HANG_TIMEOUT_COUNT = 3


def format_outage_message(last_error: object) -> str:
    return f"The provider cannot be used. Every call fails, the last with {last_error}."


class AdaptiveConcurrencyLimiter:
    """Raises `limit` on each success, up to `max_concurrency`, and lowers it on throttling."""

    def __init__(self, max_concurrency: int, start_at_max: bool) -> None:
        self.max_concurrency = max_concurrency
        self._limit = float(max_concurrency if start_at_max else min(INITIAL_CONCURRENCY, max_concurrency))
        self._success_count = RECOVERY_SUCCESS_COUNT

    @property
    def limit(self) -> int:
        return min(int(self._limit), self.max_concurrency)

    def record_success(self) -> None:
        self._success_count += 1
        increment = 1 if self._success_count > RECOVERY_SUCCESS_COUNT else THROTTLED_INCREMENT
        self._limit = min(self._limit + increment, self.max_concurrency)

    def record_throttling(self) -> None:
        self._success_count = 0
        self._limit = max(self._limit - 1, 1)


class CircuitBreaker:
    """Distinguishes a provider outage from individual calls that always fail, which must not stop the job."""

    def __init__(self, response_count: int) -> None:
        self.response_count = response_count
        self._last_response_at = time.monotonic()
        self._failed_call_count = 0
        self._is_unreachable = False

    def record_response(self) -> None:
        self.response_count += 1
        self._last_response_at = time.monotonic()
        self._failed_call_count = 0
        self._is_unreachable = False

    def record_failure(self, code: CallErrorCode, is_first_attempt: bool) -> None:
        if code not in (CallErrorCode.TOO_LONG, CallErrorCode.FAILED, CallErrorCode.REFUSED):
            self._failed_call_count += is_first_attempt
            self._is_unreachable = code is CallErrorCode.UNREACHABLE

    @property
    def is_open(self) -> bool:
        return self._failed_call_count >= OUTAGE_FAILURE_COUNT

    def is_outage(self, code: CallErrorCode) -> bool:
        if code in RETRY_COSTS:
            return self.is_open or self._is_unreachable
        return code is CallErrorCode.REJECTED and self.is_open and not self.response_count

    def is_possible_outage(self, code: CallErrorCode, earlier_response_count: int) -> bool:
        """Return whether no call has had a response since `earlier_response_count` was recorded."""
        if code in RETRY_COSTS:
            return self.response_count == earlier_response_count
        return code is CallErrorCode.REJECTED and not self.response_count

    @property
    def seconds_since_response(self) -> float:
        return time.monotonic() - self._last_response_at

    def has_outage_timed_out(self, code: CallErrorCode) -> bool:
        factor = RATE_LIMIT_TIMEOUT_FACTOR if code is CallErrorCode.RATE_LIMITED else 1
        return self.seconds_since_response >= OUTAGE_TIMEOUT_SECONDS * factor


class HangDetector:
    """Decides whether a provider hangs, from rounds of calls that time out with no reply to any other call."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        #: Set while the round's remaining calls are in flight. No call starts meanwhile.
        self.pending_error: CallError | None = None
        self._round_count = self._timeout_count = 0

    def record_timeout(self, error: CallError, is_first_attempt: bool, has_responded: bool) -> None:
        self.pending_error = error
        # Once the provider has answered, the first round may consist of slow items that filled every slot.
        self._timeout_count += not has_responded or (is_first_attempt and self._round_count > 0)

    def finish_round(self) -> bool:
        """Return whether the provider hangs. Call this when no call is in flight."""
        self.pending_error = None
        self._round_count += 1
        return self._timeout_count >= MIN_HANG_TIMEOUT_COUNT
