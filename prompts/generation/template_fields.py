"""The case fields available to a prompt template. The reference answer is never available."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from cases.checks.spec import CaseSpec
from evalcore.errors import InputError, Problem
from model_calls.templating import PromptSpec, render_template

TOP_LEVEL_FIELDS = ("input", "brief", "constraints", "category")
MESSAGE_FORMAT = 'Reply with one JSON object and nothing else: {"title": "...", "body": "..."}'


class TemplateCase(Protocol):
    """A `CaseSpec` or a `Case`."""

    brief: Any
    input: str
    category: str
    constraints: Any


def render_case_field(case: TemplateCase, name: str) -> str | None:
    """Return the text of the placeholder `name`, or None if `case` has no such field."""
    brief, constraints = case.brief or {}, case.constraints or {}
    match name.split(".", 1):
        case ["input"]:
            return case.input or _format_brief(brief) or None
        case ["brief"]:
            return _format_brief(brief) or case.input or None
        case ["constraints"]:
            return "\n".join(f"- {rule}" for rule in _describe_constraints(constraints))
        case ["category"]:
            return case.category
        case ["constraints", key] if key in constraints:
            return _format_value(constraints[key])
        case ["brief", key] | [key] if key in brief:
            return _format_value(brief[key])
    return None


def check_placeholders(prompt: PromptSpec, cases: Sequence[CaseSpec], file: str | None = None) -> None:
    """Raise InputError if any of `cases` lacks a field that `prompt` uses, before any model call."""
    required_fields = list(prompt.iter_case_fields())
    if not _uses_task_field(prompt):
        required_fields.append((prompt.steps[0], "input"))
    problems = [
        Problem(f"prompt {prompt.name}, step {step.name}: {{{name}}} is not filled in; write {{{{{name}}}}}", file)
        for step in prompt.steps
        for name in dict.fromkeys(step.single_brace_names)
        if cases and _is_mistyped(prompt, name, cases[0])
    ]
    for step, name in required_fields:
        missing_ids = [case.id for case in cases if not _has_field(case, name)]
        if not missing_ids:
            continue
        placeholder = f"{{{{{name[:60]}}}}}"
        if len(missing_ids) == len(cases) and name not in TOP_LEVEL_FIELDS:
            available = [*TOP_LEVEL_FIELDS, *(f"brief.{key}" for key in cases[0].brief or ())]
            message = f"unknown placeholder {placeholder}; the available fields are {', '.join(available)}"
        else:
            message = f"{placeholder} is missing from {len(missing_ids):,} of the cases, such as {missing_ids[0]!r}"
        problems.append(Problem(f"prompt {prompt.name}, step {step.name}: {message}", file))
    if problems:
        raise InputError(problems)


def requires_title_and_body(prompt: PromptSpec, case: TemplateCase) -> bool:
    """Return whether the last step of `prompt` must return a title and a body for `case`."""
    if prompt.output == "auto":
        return "max_title_chars" in (case.constraints or ())
    return prompt.output == "message"


def render_step(prompt: PromptSpec, index: int, case: TemplateCase, replies: Mapping[str, str]) -> tuple[str, str]:
    """Return the system and user text of step `index`. `replies` maps earlier step names to their replies."""

    def get_value(name: str) -> str:
        if name.startswith("steps."):
            return replies[name.removeprefix("steps.")]
        return render_case_field(case, name) or ""

    step = prompt.steps[index]
    parts = [render_template(step.template, get_value)]
    if index == 0 and not _uses_task_field(prompt):
        parts.append(get_value("input"))
    if index == len(prompt.steps) - 1 and requires_title_and_body(prompt, case):
        parts.append(MESSAGE_FORMAT)
    return render_template(step.system, get_value), "\n\n".join(parts)


def _has_field(case: TemplateCase, name: str) -> bool:
    if name in TOP_LEVEL_FIELDS:
        return name in ("constraints", "category") or bool(case.input or case.brief)
    return render_case_field(case, name) is not None


def _is_mistyped(prompt: PromptSpec, name: str, case: TemplateCase) -> bool:
    """Return whether `{name}` was meant as `{{name}}`. A valid prompt can also mention "{name}" literally."""
    if any(name in step.placeholders for step in prompt.steps):
        return False
    if name.partition(".")[0] in (*TOP_LEVEL_FIELDS, "steps"):
        return True
    return name in (case.brief or ()) and not _uses_task_field(prompt)


def _uses_task_field(prompt: PromptSpec) -> bool:
    fields = {name.partition(".")[0] for _, name in prompt.iter_case_fields()}
    return bool(fields - {"constraints", "category"})


def _format_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _format_brief(brief: Mapping[str, Any]) -> str:
    return "\n".join(f"{key}: {_format_value(value)}" for key, value in brief.items())


def _format_phrases(phrases: Iterable[str]) -> str:
    return ", ".join(f'"{phrase}"' for phrase in phrases)


def _describe_constraints(constraints: Mapping[str, Any]) -> Iterator[str]:
    for part in ("title", "body"):
        if (limit := constraints.get(f"max_{part}_chars")) is not None:
            yield f"The {part} has at most {limit} characters."
    if constraints.get("required_phrases"):
        yield f"Include these phrases exactly: {_format_phrases(constraints['required_phrases'])}."
    if constraints.get("forbidden_phrases"):
        yield f"Never use these phrases: {_format_phrases(constraints['forbidden_phrases'])}."
    if numbers := constraints.get("allowed_numbers"):
        yield f"Use no numbers except these: {'; '.join(numbers)}."
    elif numbers is not None:
        yield "Use no numbers."
    if constraints.get("require_action"):
        yield "Ask the reader to act, with a clear verb."
    yield "Leave no template placeholder unfilled."
