"""Classify a failed HTTP request as a permanent error of one call, a transient error, or a fatal error."""

import re
import time
from email.utils import mktime_tz, parsedate_tz

import aiohttp
import httpx2

from model_calls.providers.registry import ModelName
from model_calls.providers.types import CallError, CallErrorCode, FatalProviderError, ResponseTimeoutError

# A spend cap has status 400 or 429, like non-fatal errors. Only its code or message distinguishes it.
_SPEND_CAP_REACHED = re.compile(r"spend.limit|billing_|insufficient_quota|credit balance|API usage limits", re.I)
# These 400s concern the account, so every remaining call would fail too.
_ACCOUNT_BLOCKED = re.compile(
    r"organization_on_hold|key_creator_not_member|cmek_|(inference_geo|user_profile)_required"
)
_BUDGET_EXCEEDED = re.compile(r'"(type|code)"\s*:\s*"budget_exceeded"')
# A moderation verdict on one input: OpenRouter's `metadata.reasons`, or Azure's and OpenAI's error codes.
_INPUT_FLAGGED = re.compile(
    r'"reasons"\s*:\s*\[([^\]]{0,200})|"code"\s*:\s*"(?:content_filter|content_policy_violation|invalid_prompt)"'
)
# Gemini gives the delay as `retryDelay`. Other servers give it in the message.
_RETRY_DELAY = re.compile(
    r"(?:retry_?Delay\W+|(?:retry|try again) (?:in|after) )(?:(\d{1,6})m(?=\d))?(\d{1,6}(?:\.\d+)?) ?(ms|s)", re.I
)
_TOO_LONG = re.compile(r"prompt is too long|context.(length|size|window)", re.I)
_TRANSIENT_STATUS_CODES = {
    408: CallErrorCode.TIMED_OUT,
    409: CallErrorCode.PROVIDER_ERROR,
    429: CallErrorCode.RATE_LIMITED,
}
_TRANSIENT_STATUS_CODES |= {503: CallErrorCode.OVERLOADED, 529: CallErrorCode.OVERLOADED}


def classify_status_error(
    status: int, body: str, model: ModelName, retry_after: float | None = None, is_retryable: bool = False
) -> Exception:
    """Return the exception for a response. `is_retryable` is the provider's `x-should-retry` header."""
    summary = f"HTTP {status}: {_extract_error_message(body)}"
    if status == 401:
        # The provider's message is omitted, because some providers quote part of the key.
        return FatalProviderError(f"The provider rejected the key for {model} (HTTP 401). Check the API key.")
    is_spend_cap = status == 402 or (status in (400, 429) and _SPEND_CAP_REACHED.search(body))
    if is_spend_cap or _BUDGET_EXCEEDED.search(body):
        return FatalProviderError(f"The provider's spend cap for {model} has been reached ({summary}).")
    if status in (400, 403) and (flagged := _INPUT_FLAGGED.search(body)):
        return CallError(CallErrorCode.REFUSED, f"{summary} ({flagged[1]})" if flagged[1] else summary)
    if status == 403 or (status == 400 and _ACCOUNT_BLOCKED.search(body)):
        return FatalProviderError(f"The provider refuses this account's calls to {model} ({summary}).")
    if status in (404, 405) or status < 400:
        return FatalProviderError(f"The provider has no model {model}, or the base URL is wrong ({summary}).")
    if is_retryable or status in _TRANSIENT_STATUS_CODES or status >= 500:
        delay = _parse_retry_delay(body) if retry_after is None else retry_after
        return CallError(_TRANSIENT_STATUS_CODES.get(status, CallErrorCode.PROVIDER_ERROR), summary, delay)
    is_too_long = status == 413 or _TOO_LONG.search(body)
    return CallError(CallErrorCode.TOO_LONG if is_too_long else CallErrorCode.REJECTED, summary)


def parse_retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit_seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit_seconds
    date = parsedate_tz(headers.get("retry-after"))
    return None if date is None else max(mktime_tz(date) - time.time(), 0)


def _parse_retry_delay(body: str) -> float | None:
    """Return the longest delay that `body` requests, in seconds."""
    delays = (
        60 * int(minutes or 0) + float(amount) * (0.001 if unit.lower() == "ms" else 1)
        for minutes, amount, unit in _RETRY_DELAY.findall(body)
    )
    return max(delays, default=None)


def classify_transport_error(error: BaseException, host: str, timeout_seconds: float) -> CallError:
    """Classify by the underlying aiohttp error, because the transport reports resets and refusals as timeouts."""
    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    connection_errors = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
    if any(isinstance(cause, connection_errors) for cause in causes):
        return CallError(CallErrorCode.UNREACHABLE, f"cannot connect to {host}")
    if any(isinstance(cause, TimeoutError) for cause in causes):
        return ResponseTimeoutError(CallErrorCode.TIMED_OUT, f"no reply within {timeout_seconds:g} s")
    return CallError(CallErrorCode.PROVIDER_ERROR, "the connection closed before the response was complete")


def _extract_error_message(body: str) -> str:
    match = re.search(r'"message"\s*:\s*"((?:[^"\\]|\\.){0,300})', body)
    return match[1] if match else " ".join(body[:300].split())
