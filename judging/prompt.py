"""Build a judge's prompts and parse its response.

`JudgeInput` is the allow-list, which excludes labels, notes and variant names. Only a response's structured fields are
read, and nothing is guessed or clamped.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from evalcore.rubric_spec import CriterionSpec, RubricSpec, normalize_name
from judging.spec import JudgeExample, JudgeSpec
from model_calls.delimiters import DELIMITER_INSTRUCTIONS, format_sections
from model_calls.providers.types import (
    CallErrorCode,
    ResponseParseError,
    build_object_schema,
    parse_json_object,
    sanitize_text,
)

DEFAULT_PROMPT = (
    "You are a careful, impartial reviewer of text that a language model wrote. "
    "Judge what is there, by the rubric alone. Length and confidence earn nothing by themselves."
)

_TASK_INSTRUCTIONS = {
    False: "Judge the output on each criterion below, one at a time.",
    True: "Compare the two outputs on each criterion below. The level a means that output_a is better, and "
    "b that output_b is. Their order says nothing about their quality.",
}
_CONTEXT_INSTRUCTIONS = (
    "The brief or input shows what was asked for. A reference, where there is one, is a known good answer."
)
_REPLY_INSTRUCTIONS = (
    "Reply with one JSON object that has a key for each criterion. Under it, give `reason`, a sentence or two "
    "that explain your verdict, and `level`, one of that criterion's levels exactly as it is written."
)


class JudgeInput(NamedTuple):
    output: str
    output_b: str | None = None
    brief: dict[str, Any] | None = None
    input: str = ""
    reference: str = ""


def format_output_text(text: str, title: str | None, body: str | None) -> str:
    """Return `text`, or the labelled `title` and `body` of a notification."""
    return text if title is None and body is None else f"Title: {title or ''}\nBody: {body or ''}"


def select_criterion_specs(rubric: RubricSpec, pairs: bool) -> list[CriterionSpec]:
    """Pairwise criteria apply to pairs of outputs, and the others to single ones."""
    return [criterion for criterion in rubric.criteria if criterion.scale.is_pairwise == pairs]


def build_system_prompt(spec: JudgeSpec, rubric: RubricSpec, pairs: bool) -> str:
    """Return the prompt that is the same for every item, which the provider can cache."""
    criteria = select_criterion_specs(rubric, pairs)
    ids = {normalize_name(criterion.id) for criterion in criteria}
    examples = [_format_example(example) for example in spec.examples if normalize_name(example.criterion) in ids]
    parts = [
        spec.prompt.strip() or DEFAULT_PROMPT,
        f"{_TASK_INSTRUCTIONS[pairs]} {_CONTEXT_INSTRUCTIONS}",
        DELIMITER_INSTRUCTIONS,
        "# Rubric",
        rubric.description.strip(),
        *map(_format_criterion, criteria),
        spec.guidance.strip() and f"# Guidance\n\n{spec.guidance.strip()}",
        *(["# Worked examples", *examples] if examples else []),
        f"# Your reply\n\n{_REPLY_INSTRUCTIONS}",
    ]
    return "\n\n".join(part for part in parts if part)


def build_user_prompt(judge_input: JudgeInput, swapped: bool = False) -> str:
    brief = judge_input.brief and json.dumps(judge_input.brief, indent=1, ensure_ascii=False)
    context = {"brief": brief, "input": judge_input.input, "reference": judge_input.reference}
    sections = {name: text for name, text in context.items() if text}
    if judge_input.output_b is None:
        return format_sections(sections | {"output": judge_input.output})
    outputs = (judge_input.output, judge_input.output_b)
    first, second = reversed(outputs) if swapped else outputs
    return format_sections(sections | {"output_a": first, "output_b": second})


def build_response_schema(criteria: Sequence[CriterionSpec]) -> dict[str, Any]:
    """`reason` precedes `level`, so that the model generates its level after its reasoning."""
    return build_object_schema(
        {
            criterion.id: build_object_schema(
                {"reason": {"type": "string"}, "level": {"type": "string", "enum": list(criterion.names)}}
            )
            for criterion in criteria
        }
    )


def _format_criterion(criterion: CriterionSpec) -> str:
    is_ordered = criterion.scale.is_ranked
    levels = (
        f"- {level.value}: {level.description}" if level.description else f"- {level.value}"
        for level in criterion.levels
    )
    heading = "Levels, from worst to best:" if is_ordered else "Levels:"
    return "\n".join([f"## {criterion.id}", criterion.question, heading, *levels])


def _format_example(example: JudgeExample) -> str:
    sections = build_user_prompt(JudgeInput(example.output, example.output_b, input=example.input))
    verdict = f"On {example.criterion}, the right level is {example.level}. {example.reason}"
    return f"{sections}\n\n{verdict}".strip()


class ParsedJudgment(NamedTuple):
    score: float
    reason: str


def parse_judge_response(text: str, criteria: Sequence[CriterionSpec], swapped: bool = False) -> list[ParsedJudgment]:
    """Return a judgment for each of `criteria`. Raise `ResponseParseError` if any one is invalid."""
    reply = parse_json_object(text)
    return [_parse_judgment(reply.get(criterion.id), criterion, swapped) for criterion in criteria]


def _parse_judgment(judgment: Any, criterion: CriterionSpec, swapped: bool) -> ParsedJudgment:
    if not isinstance(judgment, dict) or judgment.get("level") is None:
        raise ResponseParseError(f"the reply gives no level for {criterion.id}")
    level, reason = judgment["level"], judgment.get("reason")
    score = criterion.get_level_score(str(level)) if type(level) in (str, int) else None
    if score is None:
        raise ResponseParseError(f"{level!r:.60} is not a level of {criterion.id}", CallErrorCode.OFF_SCALE)
    reason = sanitize_text(reason) if isinstance(reason, str) else ""
    return ParsedJudgment(1 - score if swapped else score, reason)
