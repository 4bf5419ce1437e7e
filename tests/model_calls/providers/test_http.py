"""Check the HTTP providers and the stand-in against the SDKs' request, response and error types."""

import time
from contextlib import closing
from email.utils import formatdate
from typing import get_args

import httpx2
import pytest
from anthropic.types import Message, OutputConfigParam, StopReason
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.shared import ReasoningEffort

from evalcore.errors import InputError
from judging.spec import JudgeSpec
from model_calls.jobs.event_loop import EventLoopThread
from model_calls.providers.anthropic import AnthropicProvider
from model_calls.providers.base import get_timeout_seconds
from model_calls.providers.openai_compatible import OpenAICompatibleProvider
from model_calls.providers.payloads import build_request_body
from model_calls.providers.registry import EFFORTS, ModelName
from model_calls.providers.types import CallError, CallErrorCode, ModelRequest, TokenUsage, build_object_schema
from testkit.standin import KEY, messages

CLAUDE, LOCAL = ModelName("anthropic", "claude-haiku-5-5"), ModelName("openai", "local")
REQUEST = ModelRequest("Why?", "Be brief.", build_object_schema({"why": {"type": "string"}}), effort="low")


def send_request(model=CLAUDE, request=REQUEST):
    async def send_once():
        provider = (AnthropicProvider if model is CLAUDE else OpenAICompatibleProvider)(model)
        try:
            return await provider.send_request(request)
        except CallError as error:
            return error
        finally:
            await provider.close()

    with closing(EventLoopThread()) as loop:
        return loop.run(send_once())


def test_request_keys_and_efforts_match_sdk_types():
    claude, local = build_request_body(CLAUDE, REQUEST), build_request_body(LOCAL, REQUEST)
    assert claude.keys() <= MessageCreateParamsNonStreaming.__annotations__.keys()
    assert claude["output_config"].keys() <= OutputConfigParam.__annotations__.keys()
    assert local.keys() <= CompletionCreateParamsNonStreaming.__annotations__.keys()
    assert get_args(get_args(ReasoningEffort)[0]) == EFFORTS


def test_standin_responses_match_sdk_types(standin):
    with httpx2.Client(base_url=standin.url, headers={"Authorization": f"Bearer {KEY}"}) as http:
        Message.model_validate(http.post("/v1/messages", json=build_request_body(CLAUDE, REQUEST)).json())
        ChatCompletion.model_validate(http.post("/v1/chat/completions", json=build_request_body(LOCAL, REQUEST)).json())
        faults = [None, "hang", *messages.ERRORS]
        standin.fault = lambda request: faults[int(request.user)]
        requests = [
            {"custom_id": f"r{n}", "params": build_request_body(CLAUDE, ModelRequest(str(n)))}
            for n in range(len(faults))
        ]
        batch = MessageBatch.model_validate(http.post("/v1/messages/batches", json={"requests": requests}).json())
        lines = http.get(batch.results_url).text.splitlines()
    kinds = {MessageBatchIndividualResponse.model_validate_json(line).result.type for line in lines}
    assert kinds == {"succeeded", "errored", "expired"}


def test_standin_rejects_unsupported_schema(standin):
    bounded = ModelRequest("Why?", schema=build_object_schema({"score": {"type": "integer", "minimum": 1}}))
    assert send_request(CLAUDE, bounded).code is CallErrorCode.REJECTED
    assert send_request(LOCAL, bounded).request.response_format == "json_object"


def test_only_end_turn_stop_reason_has_no_error_code(standin, monkeypatch):
    monkeypatch.setattr(messages, "STOP_REASONS", get_args(StopReason))
    error_codes = {}
    for reason in get_args(StopReason):
        standin.fault = lambda request, reason=reason: reason
        error_codes[reason] = send_request().error_code
    assert [reason for reason, error_code in error_codes.items() if error_code is None] == ["end_turn"]
    assert error_codes["model_context_window_exceeded"] is CallErrorCode.TOO_LONG


def test_placeholder_key_is_not_redacted_from_error(standin, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "o")
    monkeypatch.setattr("testkit.standin.server.KEY", "o")
    standin.fault = lambda request: "too_long"
    assert send_request(LOCAL).code is CallErrorCode.TOO_LONG


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"retry-after": "7"}, 7), ({"retry-after-ms": "1500"}, 1.5), ({"retry-after": "soon"}, None)],
)
def test_retry_after_is_parsed_from_headers(standin, headers, seconds):
    standin.fault, standin.error_headers = lambda request: "429", headers
    assert send_request().retry_after == seconds


def test_retry_after_accepts_http_date(standin):
    standin.fault, standin.retry_after = lambda request: "429", formatdate(time.time() + 3600, usegmt=True)
    assert 3000 < send_request().retry_after <= 3600


def test_should_retry_header_makes_error_transient(standin):
    standin.fault, standin.error_headers = lambda request: "400", {"x-should-retry": "true"}
    assert send_request().code is CallErrorCode.PROVIDER_ERROR


def test_timeout_scales_with_max_tokens(standin, monkeypatch):
    assert (get_timeout_seconds(2150), get_timeout_seconds(32_000) >= 3600 * 32_000 / 128_000) == (120, True)
    monkeypatch.setattr("model_calls.providers.base.MIN_TIMEOUT_SECONDS", 0.05)
    standin.latency = 0.3
    assert send_request(request=ModelRequest("Why?", max_tokens=32_000)).text


def test_judge_spec_rejects_effort_unsupported_by_anthropic():
    JudgeSpec.parse({"name": "j", "model": "openai:local", "effort": "minimal"})
    with pytest.raises(InputError, match="the minimum is low"):
        JudgeSpec.parse({"name": "j", "panel": ["openai:local", str(CLAUDE)], "effort": "minimal"})


def test_anthropic_client_ignores_tracing_environment(standin, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE", "content")
    assert AnthropicProvider(CLAUDE).client._tracer is None


def test_openai_usage_subtracts_cache_tokens_from_prompt_tokens(standin):
    details = {"cached_tokens": 600, "cache_write_tokens": 300}
    usage = {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": details}
    choice = {"message": {"content": "Yes"}, "finish_reason": "stop"}
    assert OpenAICompatibleProvider(LOCAL).parse_response_body(
        {"choices": [choice], "usage": usage}
    ).usage == TokenUsage(100, 5, 300, 600)
