"""Recorded requests, and builders for the stand-in's response bodies."""

import json
from dataclasses import dataclass, field
from functools import cached_property

from model_calls.delimiters import parse_sections

#: Status, type and message of the faults that are HTTP errors.
ERRORS = {
    "400": (400, "invalid_request_error", "output_config.effort is not supported by this model"),
    "too_long": (400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
    "401": (401, "authentication_error", "invalid x-api-key"),
    "403": (403, "permission_error", "This address is not in the allowed range"),
    "404": (404, "not_found_error", "model: no-such-model"),
    "429": (429, "rate_limit_error", "Rate limit exceeded"),
    "spend_cap": (429, "rate_limit_error", "The monthly threshold was crossed"),
    "on_hold": (400, "invalid_request_error", "This organization cannot be served"),
    "500": (500, "api_error", "Internal server error"),
    "529": (529, "overloaded_error", "Overloaded"),
}
_CODES = {"spend_cap": "enforced_spend_limit_reached", "on_hold": "organization_on_hold"}
BROKEN_TRANSPORT = ("reset", "cut_body", "hang")
BAD_REPLIES = ("max_tokens", "refusal", "prose", "quoted", "empty", "no_verdict", "off_scale", "near_miss")
STOP_REASONS = ("max_tokens", "refusal", "schema_enforcement_failed", "model_context_window_exceeded")
FAULTS = (*ERRORS, *BROKEN_TRANSPORT, *BAD_REPLIES, *STOP_REASONS[2:])


@dataclass
class RecordedRequest:
    body: dict
    #: 1 the first time that this user message arrives.
    attempt: int = 1
    query: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def system(self):
        if "system" in self.body:
            return self.body["system"][0]["text"]
        return "".join(message["content"] for message in self.body["messages"][:-1])

    @property
    def schema(self):
        if enforced := self.body.get("response_format", {}).get("json_schema"):
            return enforced["schema"]
        if "in this schema:\n" in self.system:
            return json.loads(self.system.rpartition("\n")[2])
        return self.body.get("output_config", {}).get("format", {}).get("schema")

    @cached_property
    def sections(self):
        """The delimited texts by name: `input`, `reference`, `output` and so on."""
        return parse_sections(self.user)

    def build_verdict(self, level=None):
        """A reply that fits the schema, with `level` wherever there is a choice; by default, the last."""
        return _fill_schema(self.schema, level) if self.schema else "A reply from the stand-in."


def _fill_schema(schema, level):
    if "enum" in schema:
        return schema["enum"][-1] if level is None else level
    if schema["type"] == "object":
        return {name: _fill_schema(inner, level) for name, inner in schema["properties"].items()}
    return {"string": "As the stand-in sees it.", "array": [], "boolean": True}.get(schema["type"], 1)


def build_error_body(fault, message=None):
    _, kind, default_message = ERRORS[fault]
    details = {"details": {"error_code": _CODES[fault]}} if fault in _CODES else {}
    return {"type": "error", "error": {"type": kind, "message": message or default_message, **details}}


def build_faulty_text(request, answer, fault):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    corruptions = {
        "max_tokens": lambda: text[: len(text) // 2],
        "refusal": lambda: "",
        "empty": lambda: "",
        "prose": lambda: "On the whole I think that this passes.",
        "quoted": lambda: f"The output claims {text}, but I disagree.",
        "no_verdict": lambda: json.dumps({name: {"reason": "Fine."} for name in request.schema["properties"]}),
        "off_scale": lambda: json.dumps(request.build_verdict(42)),
        "near_miss": lambda: json.dumps(request.build_verdict("passable")),
    }
    return corruptions[fault]() if fault in corruptions else text


def build_anthropic_message(text, fault, model, usage):
    return {
        "id": "msg_standin",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [{"type": "thinking", "thinking": "", "signature": ""}, {"type": "text", "text": text}],
        "stop_reason": fault if fault in STOP_REASONS else "end_turn",
        "stop_sequence": None,
        "usage": usage,
    }


def build_chat_completion(text, fault, model, usage):
    sent, written = usage["input_tokens"], usage["output_tokens"]
    assistant_message = {"role": "assistant", "content": text, "refusal": "I cannot." if fault == "refusal" else None}
    return {
        "id": "chatcmpl-standin",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [
            {"index": 0, "message": assistant_message, "finish_reason": "length" if fault == "max_tokens" else "stop"}
        ],
        "usage": {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written},
    }
