"""Responses for `StandIn.respond`, in the formats that OpenAI-compatible servers send."""

import json


def build_completion(request, content=None, finish_reason="stop", usage=None, **fields):
    """Return an HTTP 200 response. `content` defaults to a reply that fits the request's schema."""
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": build_reply_text(request) if content is None else content},
    }
    usage = usage or {"prompt_tokens": 9, "completion_tokens": 9}
    return 200, {"model": "local", "choices": [choice], "usage": usage} | fields


def build_reply_text(request):
    return json.dumps(request.build_verdict()) if request.schema else request.build_verdict()


def build_error(status, message, **fields):
    return status, {"error": {"code": status, "message": message} | fields}
