"""Build the requests for prompt steps and `judge` assertions, and parse their replies."""

from collections.abc import Mapping
from typing import NamedTuple

from cases.checks.grading import CheckableCase, join_title_and_body
from model_calls.delimiters import DELIMITER_INSTRUCTIONS, format_sections
from model_calls.providers.types import (
    CallErrorCode,
    ModelRequest,
    ResponseParseError,
    build_object_schema,
    parse_json_object,
    sanitize_text,
)
from model_calls.templating import PromptSpec
from prompts.generation.template_fields import TemplateCase, render_case_field, render_step, requires_title_and_body

MESSAGE_SCHEMA = build_object_schema({"title": {"type": "string"}, "body": {"type": "string"}})

ANSWER_SCHEMA = build_object_schema({"reason": {"type": "string"}, "answer": {"type": "string", "enum": ["yes", "no"]}})
INSTRUCTIONS = (
    f"Decide whether an output meets a criterion. {DELIMITER_INSTRUCTIONS} "
    'Reply with one JSON object and nothing else: {"reason": "one short sentence", "answer": "yes" or "no"}'
)


class GenerationSettings(NamedTuple):
    max_tokens: int
    effort: str


class GeneratedText(NamedTuple):
    text: str
    title: str | None = None
    body: str | None = None


def build_step_request(
    prompt: PromptSpec,
    index: int,
    case: TemplateCase,
    previous_replies: Mapping[str, str],
    settings: GenerationSettings,
    repeat: int = 0,
) -> ModelRequest:
    system, user = render_step(prompt, index, case, previous_replies)
    is_structured = index == len(prompt.steps) - 1 and requires_title_and_body(prompt, case)
    return ModelRequest(user, system, MESSAGE_SCHEMA if is_structured else None, *settings, repeat)


def parse_text(reply: str) -> GeneratedText:
    if not reply.strip():
        raise ResponseParseError("the reply is empty")
    return GeneratedText(reply.strip())


def parse_message(reply: str) -> GeneratedText:
    message = parse_json_object(reply)
    title, body = message.get("title"), message.get("body")
    if not (isinstance(title, str) and isinstance(body, str) and (title + body).strip()):
        raise ResponseParseError("the reply lacks a title or a body")
    title, body = sanitize_text(title), sanitize_text(body)
    return GeneratedText(join_title_and_body(title, body), title, body)


def get_judge_assertions(case: CheckableCase) -> dict[int, str]:
    """Map the index of each `judge` assertion in `case.assertions` to its text."""
    return {index: check["value"] for index, check in enumerate(case.assertions) if check["type"] == "judge"}


def build_assertion_request(question: str, case: TemplateCase, output: str, repeat: int = 0) -> ModelRequest:
    sections = {"criterion": question, "input": render_case_field(case, "input") or "", "output": output}
    return ModelRequest(format_sections(sections), INSTRUCTIONS, ANSWER_SCHEMA, sample=repeat)


def parse_answer(reply: str) -> tuple[bool, str]:
    """Return (is_yes, reason). `reply` must be the JSON answer, or a bare yes or no from an `exec` command."""
    word, reason = reply.strip().rstrip(".!").lower(), ""
    if word not in ("yes", "no"):
        fields = parse_json_object(reply)
        word, reason = str(fields.get("answer")).lower(), sanitize_text(str(fields.get("reason", "")))
    if word not in ("yes", "no"):
        raise ResponseParseError("the answer is neither yes nor no", CallErrorCode.OFF_SCALE)
    return word == "yes", reason
