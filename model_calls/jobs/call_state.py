"""The in-memory state of one call across its attempts: retry counters and accumulated cost."""

import json
import re
from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace
from typing import Any, NamedTuple

from model_calls.jobs.handler import CallKey
from model_calls.jobs.retry_policy import (
    MAX_BILLED_RESPONSES,
    REASONING_GROWTH_FACTOR,
    RETRY_BUDGET,
    RETRY_COSTS,
    compute_retry_delay,
)
from model_calls.providers.prices import CostFunction
from model_calls.providers.reasoning import MAX_AUTOMATIC_TOKEN_LIMIT, is_cut_off_by_reasoning
from model_calls.providers.schema_splitting import build_partial_request, halve_schema, is_schema_size_error
from model_calls.providers.types import (
    CallError,
    CallErrorCode,
    ModelRequest,
    ModelResponse,
    TokenUsage,
    parse_json_object,
    sanitize_text,
)

_ERROR_MESSAGES = {
    CallErrorCode.CUT_OFF: "the reply reached its limit of tokens",
    CallErrorCode.REFUSED: "the model declined to answer",
    CallErrorCode.TOO_LONG: "the text does not fit in the model's context",
}
_TOKEN_LIMIT_PARAMETER = re.compile(r"max.?(completion|output|new)?.?tokens", re.IGNORECASE)

type ResponseParser = Callable[[CallKey, str], Any]


class AttemptCharge(NamedTuple):
    """The cost of one attempt that is or may be billed. `usage` is None after a timeout or cancellation."""

    usage: TokenUsage | None
    usd: float | None
    max_cost_usd: float
    is_unpriced: bool = False  # for an attempt with no `usage`: the model's price is unknown


@dataclass(slots=True)
class UsageTotals:
    """The sum of several `AttemptCharge`s."""

    charge_count: int = 0
    response_count: int = 0
    unpriced_count: int = 0
    usd: float = 0
    unconfirmed_usd: float = 0  # worst-case cost of the attempts whose cost is unknown
    usage: TokenUsage = TokenUsage()  # noqa: RUF009

    def add_charge(self, charge: AttemptCharge) -> None:
        self.charge_count += 1
        self.unpriced_count += charge.is_unpriced
        if charge.usd is None:
            self.unconfirmed_usd += charge.max_cost_usd
        if charge.usage is not None:
            self.response_count += 1
            self.unpriced_count += charge.usd is None
            self.usd += charge.usd or 0
            self.usage = self.usage.add(charge.usage)


@dataclass(slots=True)
class CallState:
    pending_id: int
    key: CallKey
    request: ModelRequest
    cache_key: str = ""
    is_cached: bool = False
    max_cost_usd: float = 0  # of the next attempt
    known_error_codes: tuple[str, ...] = ()  # of the same request in earlier jobs
    response: ModelResponse | None = None
    value: Any = None
    error: CallError | None = None
    latency_ms: int | None = None
    attempt_count: int = 0
    retry_cost: float = 0
    response_count_at_first_retry: int = 0  # of the whole job
    earlier_errors: list[str] = field(default_factory=list)
    totals: UsageTotals = field(default_factory=UsageTotals)
    sent_request: ModelRequest | None = None  # of the last attempt
    #: The default `max_tokens` before any automatic increase. None if the user set the limit.
    default_token_limit: int | None = None
    has_rejected_token_limit: bool = False  # the server rejected a higher `max_tokens`
    rate_limit_count: int = 0
    rate_limit_retry_cost: float = 0
    response_count_at_last_failure: int = 0  # of the whole job
    #: Set if the schema is too large for one request. Each is requested in turn, and the replies are merged.
    partial_schemas: list[dict[str, Any]] = field(default_factory=list)
    partial_replies: list[dict[str, Any]] = field(default_factory=list)
    #: Billed responses that do not count towards `MAX_BILLED_RESPONSES`: partial replies and billed server errors.
    exempt_response_count: int = 0

    def build_next_request(self) -> ModelRequest:
        if not self.partial_schemas:
            return self.request
        return build_partial_request(self.request, self.partial_schemas[len(self.partial_replies)])

    def raise_token_limit(self, token_limit: int) -> None:
        """Raise `max_tokens` to at least `token_limit`, and the worst-case cost in proportion."""
        if token_limit > self.request.max_tokens and not self.has_rejected_token_limit:
            self.max_cost_usd *= token_limit / self.request.max_tokens
            self.request = replace(self.request, max_tokens=token_limit)

    def reduce_request(self, error: CallError) -> bool:
        """Shrink the schema or the automatic `max_tokens` that `error` rejects. Return whether one changed."""
        if error.usage or error.code not in (CallErrorCode.REJECTED, CallErrorCode.TOO_LONG):
            return False
        if is_schema_size_error(error):
            schema, index = self.build_next_request().schema, len(self.partial_replies)
            if not schema or len(schema["properties"]) < 2:
                return False
            self.partial_schemas[index : index + 1] = halve_schema(schema)
            return True
        token_limit = self.request.max_tokens
        is_about_tokens = error.code is CallErrorCode.TOO_LONG or _TOKEN_LIMIT_PARAMETER.search(str(error))
        if not (is_about_tokens and self.default_token_limit and token_limit > self.default_token_limit):
            return False
        self.has_rejected_token_limit = True
        self.request = replace(self.request, max_tokens=max(token_limit // 2, self.default_token_limit))
        return True

    @property
    def needs_more_reasoning_tokens(self) -> bool:
        if not self.response or not self.default_token_limit or self.has_rejected_token_limit:
            return False
        can_grow = self.request.max_tokens < MAX_AUTOMATIC_TOKEN_LIMIT
        return can_grow and is_cut_off_by_reasoning(self.response, self.request)

    def refund_rate_limit_retries(self) -> None:
        self.retry_cost -= self.rate_limit_retry_cost
        self.rate_limit_retry_cost = 0

    def dump_retry_state(self) -> list:
        """Serialize the attempts so far, for `load_retry_state` in a later batch."""
        max_tokens, totals = self.request.max_tokens, astuple(self.totals)
        return [self.attempt_count, self.retry_cost, self.earlier_errors, max_tokens, totals]

    def load_retry_state(self, retry_state: list) -> None:
        self.attempt_count, self.retry_cost, self.earlier_errors, max_tokens, (*counts, usage) = retry_state
        self.request = replace(self.request, max_tokens=max_tokens)
        if any(map(is_schema_size_error, self.earlier_errors)):
            # A batch has one request for each call, so the schema moves into the prompt instead of being split.
            self.request = replace(self.request, response_format="text")
        self.totals = UsageTotals(*counts, TokenUsage(*usage))  # type: ignore[call-arg]

    def prepare_retry(self) -> None:
        if self.error:
            self.earlier_errors.append(str(self.error))
            token_limit = self.request.max_tokens
            if self.needs_more_reasoning_tokens:
                self.raise_token_limit(min(token_limit * REASONING_GROWTH_FACTOR, MAX_AUTOMATIC_TOKEN_LIMIT))
            elif self.error.code is CallErrorCode.CUT_OFF and not (
                self.default_token_limit and token_limit >= MAX_AUTOMATIC_TOKEN_LIMIT
            ):
                self.raise_token_limit(token_limit * 2)
        self.response = self.error = None

    def charge_response(self, response: ModelResponse, cost_function: CostFunction) -> AttemptCharge:
        charge = AttemptCharge(response.usage, cost_function(response.usage), self.max_cost_usd)
        self.totals.add_charge(charge)
        return charge

    def record_response(self, response: ModelResponse, parse_response: ResponseParser) -> None:
        self.response = response
        if response.error_code:
            message = _ERROR_MESSAGES.get(response.error_code, f"the reply ended with {response.stop_reason}")
            self.error = CallError(response.error_code, response.error_detail or message)
            return
        try:
            if self.partial_schemas:
                self.response = self._merge_partial_response(response)
            if self.response:
                self.value = parse_response(self.key, self.response.text)
        except CallError as error:
            self.error = error.with_traceback(None)

    def _merge_partial_response(self, response: ModelResponse) -> ModelResponse | None:
        """Record one part. Return the merged response after the last part, and None before it."""
        reply = parse_json_object(response.text)
        keys = self.partial_schemas[len(self.partial_replies)]["properties"]
        self.partial_replies.append({key: reply.get(key) for key in keys})
        if len(self.partial_replies) < len(self.partial_schemas):
            self.exempt_response_count += 1
            return None
        merged = {key: value for part in self.partial_replies for key, value in part.items()}
        self.partial_replies = []
        return replace(response, text=sanitize_text(json.dumps(merged, ensure_ascii=False)))

    def record_error(self, error: CallError) -> None:
        self.error = error.with_traceback(None)
        self.retry_cost += RETRY_COSTS.get(error.code, RETRY_BUDGET)
        if error.code is CallErrorCode.RATE_LIMITED:
            self.rate_limit_count += 1
            self.rate_limit_retry_cost += RETRY_COSTS[error.code]

    @property
    def should_retry(self) -> bool:
        if self.error is None:
            return bool(self.partial_replies)
        if self.error.code is CallErrorCode.TOO_LONG:
            return False
        if not self.response:
            return self.retry_cost < RETRY_BUDGET
        billed_count = self.totals.response_count - self.exempt_response_count
        return billed_count < MAX_BILLED_RESPONSES or self.needs_more_reasoning_tokens

    def compute_backoff_seconds(self) -> float:
        """Return the delay before the next attempt, which is 0 after a response."""
        if self.response or not self.error:
            return 0
        return compute_retry_delay(self.error, self.retry_cost, self.rate_limit_count)
