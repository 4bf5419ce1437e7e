"""The rubric editor's form state, which has the structure of a rubric file but may be invalid."""

import re
from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from typing import Any

from evalcore.errors import InputError, Problem
from evalcore.rubric_spec import RubricSpec
from evalcore.scales import ORDINAL, SCALES
from evalcore.tabular.limits import check_storable

type RubricDraft = dict[str, Any]

_DEFAULT_SCALE = ORDINAL
EDITOR_SCALES = list(dict.fromkeys([_DEFAULT_SCALE, *SCALES.values()]))
_FIELD_LABELS = {"criteria": "criterion", "levels": "level", "id": "short name", "value": "name"}


def create_blank_draft() -> RubricDraft:
    return {"name": "", "description": "", "criteria": [_create_blank_criterion()]}


def parse_draft_form(form: Mapping[str, Any]) -> RubricDraft:
    """Build a draft from form fields that are named by their path, such as `criteria.0.levels.2.value`."""

    def read_fields(prefix: str, *names: str) -> RubricDraft:
        # Browsers send CRLF, which would make an untouched criterion look changed.
        return {name: form.get(prefix + name, "").replace("\r\n", "\n") for name in names}

    def iter_prefixes(prefix: str, required_field: str) -> Iterator[str]:
        return takewhile(lambda entry: entry + required_field in form, (f"{prefix}.{n}." for n in count()))

    criteria = [
        read_fields(criterion, "id", "question", "scale")
        | {
            "levels": [
                read_fields(level, "value", "description") for level in iter_prefixes(f"{criterion}levels", "value")
            ]
        }
        for criterion in iter_prefixes("criteria", "id")
    ]
    return read_fields("", "name", "description") | {"criteria": criteria}


def apply_editor_command(draft: RubricDraft, command: str) -> None:
    """Apply a button's `command`: `add`, `up 2`, `remove 2`, `scale 2`, `add-level 2` or `remove-level 2 0`."""
    criteria = draft["criteria"]
    verb, *arguments = command.split() or [""]
    try:
        match verb, *map(int, arguments):
            case ("add",):
                criteria.append(_create_blank_criterion())
            case "up", int(at):
                criteria.insert(max(at - 1, 0), criteria.pop(at))
            case "remove", int(at):
                del criteria[at]
            case "scale", int(at):
                _reset_default_levels(criteria[at])
            case "add-level", int(at):
                criteria[at]["levels"].append(_build_next_level(criteria[at]["levels"]))
            case "remove-level", int(at), int(level):
                del criteria[at]["levels"][level]
    except LookupError, ValueError:
        raise InputError(f"The command {command!r} does not apply to this form. Reload the editor.") from None


def validate_draft(draft: RubricDraft) -> RubricSpec:
    """Parse `draft`. Problems use the form's labels, as in "Criterion 2, level 1, name"."""
    try:
        check_storable(draft)
        return RubricSpec.parse(draft)
    except InputError as error:
        raise InputError(map(_format_problem, error.problems)) from None


def _format_problem(problem: Problem) -> Problem:
    path = ", ".join(_FIELD_LABELS.get(part, part) for part in (problem.field or "rubric").split("."))
    location = re.sub(r", (\d+)", lambda number: f" {int(number[1]) + 1}", path)
    message = problem.message.replace("String should have at least 1 character", "fill this in")
    return Problem(f"{location.capitalize()}: {message}")


def _create_blank_criterion() -> RubricDraft:
    return {"id": "", "question": "", "scale": _DEFAULT_SCALE, "levels": _build_default_levels(_DEFAULT_SCALE)}


def _build_default_levels(scale: str) -> list[RubricDraft]:
    return [{"value": value, "description": ""} for value in SCALES[scale].default_levels]


def _reset_default_levels(criterion: RubricDraft) -> None:
    """Replace the levels with the selected scale's defaults, unless the user has edited them."""
    if criterion["levels"] in map(_build_default_levels, SCALES):
        criterion["levels"] = _build_default_levels(criterion["scale"])


def _build_next_level(levels: list[RubricDraft]) -> RubricDraft:
    last = levels[-1]["value"] if levels else ""
    return {"value": str(int(last) + 1) if last.isdecimal() else "", "description": ""}
