"""Reasoning models: the tokens that they need, and the reasoning that some servers leave in the reply."""

import re
from dataclasses import replace
from itertools import islice

from model_calls.providers.json_parser import parse_json_reply
from model_calls.providers.registry import ModelName
from model_calls.providers.types import CallErrorCode, ModelRequest, ModelResponse

MAX_AUTOMATIC_TOKEN_LIMIT = 32_000
# Tokens added to a default `max_tokens`, by effort.
_TOKEN_ALLOWANCES = {"medium": 4_000, "high": 8_000, "xhigh": 16_000, "max": 30_000}
# Assumed mean reasoning tokens per call, by effort. Used in estimates until a job has measured them.
_EXPECTED_TOKENS = {"minimal": 50, "low": 300, "medium": 1_000, "high": 2_500, "xhigh": 5_000, "max": 10_000}
_REASONS_BY_DEFAULT = re.compile(
    r"claude-(sonnet|opus|fable)|gpt-([5-9]|oss)|\bo[1-9]\b|gemini-(2\.5|[3-9])|\br1\b|qwq|qwen3|magistral"
    r"|think|reason",
    re.IGNORECASE,
)

_TAG_NAMES = "think|thinking|thought|reasoning"
_OPENING_TAG = re.compile(rf"\s*(?:<({_TAG_NAMES})>|\[(THINK)\])", re.IGNORECASE)
_CLOSING_TAG = re.compile(rf"</(?:{_TAG_NAMES})>|\[/THINK\]", re.IGNORECASE)
_MAX_CLOSING_TAG_COUNT = 20


def add_reasoning_allowance(request: ModelRequest) -> ModelRequest:
    """Raise `request.max_tokens` to leave room for reasoning at `request.effort`."""
    if not (allowance := _TOKEN_ALLOWANCES.get(request.effort)):
        return request
    token_limit = min(request.max_tokens + allowance, MAX_AUTOMATIC_TOKEN_LIMIT)
    return replace(request, max_tokens=max(token_limit, request.max_tokens))


def estimate_reasoning_tokens(model: ModelName, effort: str) -> int:
    if not effort and _REASONS_BY_DEFAULT.search(model.id):
        effort = "medium"
    return _EXPECTED_TOKENS.get(effort, 0) if model.is_metered else 0


def is_cut_off_by_reasoning(response: ModelResponse, request: ModelRequest) -> bool:
    """Return whether `response` reached `request.max_tokens` with most of its tokens absent from its text."""
    is_mostly_hidden = response.usage.output > max(len(response.text), request.max_tokens / 2)
    return response.error_code is CallErrorCode.CUT_OFF and (is_mostly_hidden or not response.text.strip())


def strip_reasoning(response: ModelResponse, request: ModelRequest) -> ModelResponse:
    """Remove the reasoning that precedes the reply in `response.text`. An unclosed block is a cut-off reply."""
    text = response.text
    if not request.schema or (start := _find_json_start(text)) is None:
        start = _find_reply_start(text, request)
    if start is None:
        return replace(response, text="", error_code=response.error_code or CallErrorCode.CUT_OFF)
    return replace(response, text=text[start:].lstrip()) if start else response


def _find_json_start(text: str) -> int | None:
    """Return the first offset, 0 or the end of a closing tag, from which the rest of `text` is JSON."""
    offsets = [tag.end() for tag in islice(_CLOSING_TAG.finditer(text), _MAX_CLOSING_TAG_COUNT)]
    if not offsets:
        return None
    for offset in (0, *offsets):
        try:
            parse_json_reply(text[offset:])
        except ValueError:
            continue
        return offset
    return None


def _find_reply_start(text: str, request: ModelRequest) -> int | None:
    """Return the offset at which the reasoning ends: 0 if there is none, None if it is unclosed."""
    if opening := _OPENING_TAG.match(text):
        name = opening[1] or opening[2]
        is_requested = f"<{name}>" in request.system or f"<{name}>" in request.user
        if is_requested and name != "think" and not request.schema:
            return 0  # the prompt asks for this tag as part of the output
        closing = re.search(rf"</{name}>|\[/{name}\]", text, re.IGNORECASE)
        return closing.end() if closing else None
    # Some chat templates put the opening tag in the prompt, so only the closing tag is generated.
    before, tag, after = text.partition("</think>")
    is_quoted = before.endswith(("`", '"', "'")) and after.startswith(before[-1])
    is_mid_sentence = re.search(r"[\w,:] \Z", before[-2:]) and not after.startswith(("\n", "\r"))
    is_in_code_block = before.count("```") % 2
    if not tag or "<think>" in before or is_quoted or is_mid_sentence or is_in_code_block:
        return 0
    return len(before) + len(tag)
