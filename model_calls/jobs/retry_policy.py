"""How many times a failed call is retried, and the backoff between its attempts. `CallState` applies these rules."""

import random

from model_calls.providers.types import CallError, CallErrorCode

MAX_BILLED_RESPONSES = 2  # for each call
REASONING_GROWTH_FACTOR = 4  # multiplies a default `max_tokens` that reasoning has used up
RETRY_BUDGET = 6
MAX_BACKOFF_SECONDS = 20
MAX_RETRY_AFTER_SECONDS = 60

# The part of `RETRY_BUDGET` that each transient error consumes. A rate limit is cheap because it is unrelated to the
# call, and a timeout is expensive because the attempt may have been billed.
RETRY_COSTS = {
    CallErrorCode.RATE_LIMITED: 0.5,
    CallErrorCode.OVERLOADED: 1,
    CallErrorCode.PROVIDER_ERROR: 1,
    CallErrorCode.UNREACHABLE: 1.5,
    CallErrorCode.TIMED_OUT: 2,
}


def compute_retry_delay(error: CallError, retry_cost: float, rate_limit_count: int) -> float:
    """Return the exponential backoff in seconds. Jitter spreads the retries of calls that failed together."""
    exponent = retry_cost - 1
    if error.code is CallErrorCode.RATE_LIMITED and error.retry_after is None:
        exponent = rate_limit_count  # the attempts must outlast a quota window of one minute
    delay_seconds = min(0.25 * 2 ** min(exponent, 10), MAX_BACKOFF_SECONDS) * random.uniform(0.75, 1.25)
    return max(delay_seconds, min(error.retry_after or 0, MAX_RETRY_AFTER_SECONDS))
