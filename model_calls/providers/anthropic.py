"""Anthropic's Messages and Message Batches APIs."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import anthropic

from model_calls.providers.http import HttpProvider, NoPlatformHeadersMixin, build_client_options, read_token_count
from model_calls.providers.http_errors import classify_status_error
from model_calls.providers.payloads import build_request_body
from model_calls.providers.registry import ModelName
from model_calls.providers.types import CallError, CallErrorCode, ModelRequest, ModelResponse, TokenUsage, sanitize_text

_STOP_REASON_ERROR_CODES = {
    "end_turn": None,
    "max_tokens": CallErrorCode.CUT_OFF,
    "refusal": CallErrorCode.REFUSED,
    "model_context_window_exceeded": CallErrorCode.TOO_LONG,
}
_USAGE_KEYS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# Batch results report an error type in place of an HTTP status.
_ERROR_TYPE_STATUSES = {"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402}
_ERROR_TYPE_STATUSES |= {"permission_error": 403, "not_found_error": 404, "request_too_large": 413}
_ERROR_TYPE_STATUSES |= {"rate_limit_error": 429, "timeout_error": 504, "overloaded_error": 529}


#: None stands for a request that was cancelled or expired, and was not billed.
type BatchResult = ModelResponse | Exception | None


class RemoteBatch(NamedTuple):
    id: str
    size: int
    has_ended: bool


class _AnthropicClient(NoPlatformHeadersMixin, anthropic.AsyncAnthropic):
    pass


class AnthropicProvider(HttpProvider):
    default_concurrency = 256

    def __init__(self, model: ModelName) -> None:
        options = build_client_options(anthropic, "ANTHROPIC", "https://api.anthropic.com")
        # With telemetry on, another program's environment variable could copy judged text into traces.
        client = _AnthropicClient(**options, open_telemetry=False)
        super().__init__(model, anthropic, client, "v1/messages")

    def parse_response_body(self, response_body: dict[str, Any]) -> ModelResponse:
        stop_reason = str(response_body["stop_reason"])
        text = "".join(block["text"] for block in response_body["content"] if block["type"] == "text")
        return ModelResponse(
            text=sanitize_text(text),
            model=sanitize_text(response_body.get("model") or "")[:200],
            usage=TokenUsage(*(read_token_count(response_body.get("usage"), key) for key in _USAGE_KEYS)),
            stop_reason=sanitize_text(stop_reason)[:50],
            error_code=_STOP_REASON_ERROR_CODES.get(stop_reason, CallErrorCode.UNREADABLE),
        )

    async def submit_batch(self, requests: dict[str, ModelRequest]) -> str:
        entries: Any = [
            {"custom_id": key, "params": build_request_body(self.model, request)} for key, request in requests.items()
        ]
        with self.translate_errors():
            return _to_remote_batch(await self.client.messages.batches.create(requests=entries)).id

    async def get_batch(self, batch_id: str) -> RemoteBatch | None:
        """Return None if the batch does not exist or its results have been archived."""
        with self.translate_errors(), suppress(anthropic.NotFoundError):
            batch = await self.client.messages.batches.retrieve(batch_id)
            return None if batch.archived_at else _to_remote_batch(batch)
        return None

    async def list_batches_since(self, start_time: datetime) -> list[RemoteBatch]:
        batches = []
        with self.translate_errors():
            async for batch in self.client.messages.batches.list(limit=100):  # newest first
                if batch.created_at < start_time:
                    break
                batches.append(_to_remote_batch(batch))
        return batches

    async def cancel_batch(self, batch_id: str) -> None:
        with self.translate_errors():
            await self.client.messages.batches.cancel(batch_id)

    async def iter_batch_results(self, batch_id: str) -> AsyncGenerator[tuple[str, BatchResult]]:
        with self.translate_errors():
            async for line in await self.client.messages.batches.results(batch_id):
                yield line.custom_id, self._parse_batch_result(line.result.to_dict(mode="json"))

    def _parse_batch_result(self, result: dict[str, Any]) -> BatchResult:
        if result["type"] == "succeeded":
            try:
                with self.translate_errors():
                    return self.parse_response_body(result["message"])
            except CallError as error:
                return error
        if result["type"] == "errored":
            detail = result["error"]["error"]
            status = _ERROR_TYPE_STATUSES.get(detail["type"], 500)
            return classify_status_error(status, json.dumps(detail), self.model)
        return None


def _to_remote_batch(batch: Any) -> RemoteBatch:
    counts = batch.request_counts
    size = counts.processing + counts.succeeded + counts.errored + counts.canceled + counts.expired
    return RemoteBatch(batch.id, size, batch.processing_status == "ended")
