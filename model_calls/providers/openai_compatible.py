"""The provider for any server that implements OpenAI's chat completions API, including local servers."""

import json
import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

import openai

from model_calls.providers.http import HttpProvider, NoPlatformHeadersMixin, build_client_options, read_token_count
from model_calls.providers.reasoning import strip_reasoning
from model_calls.providers.registry import ModelName
from model_calls.providers.truncation import build_truncation_probe, is_token_count_too_low, needs_truncation_probe
from model_calls.providers.types import CallError, CallErrorCode, ModelRequest, ModelResponse, TokenUsage, sanitize_text

_FINISH_REASON_ERROR_CODES = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", "")),
    **dict.fromkeys(("length", "model_length", "max_tokens"), CallErrorCode.CUT_OFF),
    **dict.fromkeys(("content_filter", "refusal", "safety", "recitation"), CallErrorCode.REFUSED),
}
_OTHER_TOKEN_LIMIT_KEY = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_RESPONSE_FORMATS = ("json_schema", "json_object", "text")
_NEXT_RESPONSE_FORMAT = dict(pairwise(_RESPONSE_FORMATS))
_UNSUPPORTED = re.compile(r"unsupported|not (support|permit|allow)|unknown|unrecogni|extra|instead", re.I)
_RESPONSE_FORMAT = re.compile(r"response.format|schema|json.(object|mode)|structured.output|grammar", re.I)


class _OpenAIClient(NoPlatformHeadersMixin, openai.AsyncOpenAI):
    pass


class OpenAICompatibleProvider(HttpProvider):
    # A local server queues excess requests instead of rejecting them, so higher concurrency would time out.
    default_concurrency = 32

    def __init__(self, model: ModelName) -> None:
        options = build_client_options(openai, "OPENAI", "https://api.openai.com/v1")
        options["base_url"], _, query = options["base_url"].partition("?")
        if "api-version=" in query:  # Azure reads the key from its own header
            options["default_headers"] = {"api-key": options["api_key"]}
        client = _OpenAIClient(**options)
        super().__init__(model, openai, client, f"chat/completions?{query}" if query else "chat/completions")
        self._is_openai = client.base_url.host == "api.openai.com"
        # Some servers silently ignore `max_completion_tokens`. Those that lack `max_tokens` reject it.
        self._token_limit_key = "max_completion_tokens" if self._is_openai else "max_tokens"
        self._response_format: str | None = None  # None until the server has accepted one

    async def send_request(self, request: ModelRequest) -> ModelResponse:
        """Send `request`, replacing parameters that the server rejects. Later calls reuse what succeeded."""
        request = replace(
            request,
            token_limit_key=self._token_limit_key,
            response_format=self._response_format or request.response_format,
        )
        initial_key = request.token_limit_key
        while True:
            try:
                response_body = await self.post_request(request)
                with self.translate_errors():
                    response = self.parse_response_body(response_body)
                break
            except CallError as error:
                error.request = request
                if not (fallback := self._build_fallback_request(request, error, initial_key)):
                    raise
                request = fallback
        self._token_limit_key = request.token_limit_key
        if request.schema:  # keep the strictest accepted format, since a rejection may concern one request
            accepted = (request.response_format, self._response_format or "text")
            self._response_format = min(accepted, key=_RESPONSE_FORMATS.index)
        if not response.stop_reason and response.usage.output >= request.max_tokens:
            response = replace(response, error_code=response.error_code or CallErrorCode.CUT_OFF)
        response = replace(strip_reasoning(response, request), request=request)
        if self._is_openai:
            return response
        is_ollama = response_body.get("system_fingerprint") == "fp_ollama"
        return await self._check_truncation(response, request, is_ollama)

    def parse_response_body(self, response_body: dict[str, Any]) -> ModelResponse:
        usage = _parse_usage(response_body.get("usage") or {})
        self._raise_embedded_error(response_body, usage)
        choice = response_body["choices"][0]
        stop_reason = str(choice.get("finish_reason") or "")
        finish_reason = stop_reason.partition(":")[0].strip().lower()
        error_code = _FINISH_REASON_ERROR_CODES.get(finish_reason, CallErrorCode.UNREADABLE)
        message = (choice.get("message") or {}) if error_code else choice["message"]
        refusal = message.get("refusal") or _join_parts(message.get("content"), "refusal")
        return ModelResponse(
            text=sanitize_text(refusal or _join_parts(message.get("content"), "text")),
            model=sanitize_text(response_body.get("model") or "")[:200],
            usage=usage,
            stop_reason=sanitize_text(stop_reason)[:50],
            error_code=CallErrorCode.REFUSED if refusal else error_code,
        )

    def _raise_embedded_error(self, response_body: dict[str, Any], usage: TokenUsage) -> None:
        """Raise the error inside an HTTP 200 body, as if its `code` were the HTTP status."""
        choice = (response_body.get("choices") or [{}])[0]
        detail = response_body.get("error") or choice.get("error")
        if not detail and choice.get("finish_reason") != "error":
            return
        if not isinstance(detail, dict):
            detail = {"message": detail or 'finish_reason is "error"'}
        code = str(detail.get("code"))
        status = int(code) if re.fullmatch(r"[45][0-9]{2}", code) else 502
        error = self.build_status_error(status, json.dumps(detail, ensure_ascii=False))
        if isinstance(error, CallError) and any(usage):
            error.usage = usage
        raise error

    async def _check_truncation(self, response: ModelResponse, request: ModelRequest, is_ollama: bool) -> ModelResponse:
        """Return `response`, marked `too_long` if its prompt was truncated. Its usage includes any probe."""
        prompt_token_count = response.usage.total_input
        is_truncated = is_token_count_too_low(request, prompt_token_count)
        if not is_truncated and needs_truncation_probe(request, prompt_token_count, is_ollama):
            try:
                response_body = await self.post_request(build_truncation_probe(request))
                with self.translate_errors():
                    probe_usage = self.parse_response_body(response_body).usage
            except CallError as error:
                if error.code is CallErrorCode.TOO_LONG:  # the server rejects rather than truncates
                    return response
                error.usage, error.request = response.usage.add(error.usage or TokenUsage()), request
                raise
            is_truncated = probe_usage.total_input == prompt_token_count
            response = replace(response, usage=response.usage.add(probe_usage))
        if not is_truncated:
            return response
        detail = (
            f"the server truncated a prompt of {len(request.system) + len(request.user):,} characters to "
            f"{prompt_token_count:,} tokens. Raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama)"
        )
        return replace(response, error_code=CallErrorCode.TOO_LONG, error_detail=detail)

    def _build_fallback_request(self, request: ModelRequest, error: CallError, initial_key: str) -> ModelRequest | None:
        """Return `request` with the parameter that `error` rejects replaced, or None if none is left to try."""
        if error.usage or error.code not in (CallErrorCode.REJECTED, CallErrorCode.PROVIDER_ERROR):
            return None
        message = str(error)
        if request.token_limit_key == initial_key and initial_key in message and _UNSUPPORTED.search(message):
            return replace(request, token_limit_key=_OTHER_TOKEN_LIMIT_KEY[initial_key])
        # Not every server names the parameter, so any rejection counts until a format has been accepted.
        is_untested = error.code is CallErrorCode.REJECTED and self._response_format != request.response_format
        next_format = _NEXT_RESPONSE_FORMAT.get(request.response_format)
        if request.schema and next_format and (is_untested or _RESPONSE_FORMAT.search(message)):
            return replace(request, response_format=next_format)
        return None


def _parse_usage(usage: dict[str, Any]) -> TokenUsage:
    details, prompt_count = usage.get("prompt_tokens_details"), read_token_count(usage, "prompt_tokens")
    cache_write_count = read_token_count(details, "cache_write_tokens")
    cache_read_count = read_token_count(details, "cached_tokens")
    # Gemini bills reasoning tokens as output, but reports them only in the total.
    non_prompt_count = read_token_count(usage, "total_tokens") - prompt_count
    output_count = max(read_token_count(usage, "completion_tokens"), non_prompt_count)
    input_count = max(prompt_count - cache_write_count - cache_read_count, 0)
    return TokenUsage(input_count, output_count, cache_write_count, cache_read_count)


def _join_parts(content: Any, part_type: str) -> str:
    """Concatenate the parts of `content` that have `part_type`. A plain string is a text part."""
    parts: list[Any] = content if isinstance(content, list) else [content or ""]
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return "".join(part[part_type] for part in parts if part.get("type", "text") == part_type)
