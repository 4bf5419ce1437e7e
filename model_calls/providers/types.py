"""Provider-independent requests, responses and errors."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from model_calls.providers.json_parser import DuplicateKeyError, parse_json_reply

DEFAULT_MAX_TOKENS = 2048


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """`system` and `schema` are common to many calls, so providers may cache them as a prefix.

    `sample` is never sent. It distinguishes repeats, so that they do not share one cached response.
    """

    user: str
    system: str = ""
    schema: dict[str, Any] | None = None
    max_tokens: int = DEFAULT_MAX_TOKENS
    effort: str = ""
    sample: int = 0
    # Negotiated with the server. Not part of the cache key.
    token_limit_key: str = "max_completion_tokens"
    response_format: str = "json_schema"  # or json_object, or text


class TokenUsage(NamedTuple):
    """Token counts in the four separately priced classes."""

    input: int = 0
    output: int = 0
    cache_write: int = 0
    cache_read: int = 0

    def add(self, other: TokenUsage) -> TokenUsage:
        return TokenUsage(*map(sum, zip(self, other, strict=True)))

    @property
    def total_input(self) -> int:
        return self.input + self.cache_write + self.cache_read


class CallErrorCode(StrEnum):
    """Why a call gave no result."""

    REFUSED = "refused"
    CUT_OFF = "cut_off"
    UNREADABLE = "unreadable"
    OFF_SCALE = "off_scale"
    TOO_LONG = "too_long"
    REJECTED = "rejected"
    TIMED_OUT = "timed_out"
    RATE_LIMITED = "rate_limited"
    OVERLOADED = "overloaded"
    UNREACHABLE = "unreachable"
    PROVIDER_ERROR = "provider_error"
    FAILED = "failed"
    ERASED = "erased"


@dataclass(frozen=True, slots=True)
class ModelResponse:
    """A billed response. `error_code` is set unless the model ended its turn normally."""

    text: str
    model: str = ""
    usage: TokenUsage = TokenUsage()  # noqa: RUF009
    stop_reason: str = ""
    error_code: CallErrorCode | None = None
    error_detail: str = ""
    request: ModelRequest | None = None  # as sent, if the provider changed it


class CallError(Exception):
    """One call failed. Other calls may succeed."""

    def __init__(self, code: CallErrorCode, message: str, retry_after: float | None = None) -> None:
        super().__init__(sanitize_text(f"{code}: {message}"))
        self.code = code
        self.retry_after = retry_after
        self.usage: TokenUsage | None = None  # tokens billed despite the error
        self.request: ModelRequest | None = None  # as sent, if the provider changed it


class ResponseParseError(CallError):
    """The response does not have the requested format."""

    def __init__(self, message: str, code: CallErrorCode = CallErrorCode.UNREADABLE) -> None:
        super().__init__(code, message)


class ResponseTimeoutError(CallError):
    """No response arrived within the call timeout."""


class FatalProviderError(Exception):
    """No call can succeed without intervention: an invalid key, an unknown model or a spend cap."""


_UNSTORABLE_CHARACTER = re.compile("[\x00\ud800-\udfff]")


def build_object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    """Return a schema that requires exactly `properties`, the only kind of object that providers enforce."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def sanitize_text(text: str) -> str:
    """Replace NUL and surrogate characters, which databases cannot store, with U+FFFD."""
    return _UNSTORABLE_CHARACTER.sub("\ufffd", text)


def parse_json_object(text: str) -> dict[str, Any]:
    """Parse all of `text` as one JSON object. An object inside prose is rejected, as it may be a quotation."""
    try:
        value = parse_json_reply(text)
    except DuplicateKeyError:
        raise ResponseParseError("the reply gives two values for one key") from None
    except ValueError:
        raise ResponseParseError("the reply is not JSON" if text.strip() else "the reply is empty") from None
    if not isinstance(value, dict):
        raise ResponseParseError("the reply is not a JSON object")
    return value
