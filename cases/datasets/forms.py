"""Forms for editing a case without writing JSON."""

import json
from typing import Any

from django import forms
from django.http import QueryDict

from cases.checks.spec import ASSERTION_TYPES, LIST_CONSTRAINTS, CaseSpec
from cases.models import Case, Split
from evalcore.errors import InputError, Problem
from evalcore.tabular.limits import check_storable

LIMIT_CONSTRAINTS = ("max_title_chars", "max_body_chars")
EXTRA_ASSERTION_FORMS = 2


class MultilineTextField(forms.CharField):
    def __init__(self, label: str, help_text: str = "", rows: int = 2) -> None:
        widget = forms.Textarea({"rows": rows, "dir": "auto"})
        super().__init__(label=label, help_text=help_text, required=False, strip=False, widget=widget)

    def to_python(self, value: Any) -> str:
        # Browsers send every line break as CRLF.
        return (super().to_python(value) or "").replace("\r\n", "\n")


class CaseForm(forms.Form):
    id = forms.CharField(label="Id", max_length=200, help_text="Runs are compared case by case on this id.")
    category = forms.CharField(max_length=200, required=False)
    split = forms.ChoiceField(choices=Split.choices, help_text="It cannot be changed later.")
    input = MultilineTextField("Input", "The task as text. A case needs this or a brief.", 3)
    brief = MultilineTextField("Brief", "One fact on each line, as “name: value”. A JSON object works too.", 4)
    reference = MultilineTextField("Reference answer")
    max_title_chars = forms.IntegerField(label="Most characters in the title", min_value=0, required=False)
    max_body_chars = forms.IntegerField(label="Most characters in the body", min_value=0, required=False)
    required_phrases = MultilineTextField("Required phrases", "One on each line.", 4)
    forbidden_phrases = MultilineTextField("Forbidden phrases", "One on each line.", 4)
    allowed_numbers = MultilineTextField("Allowed numbers", "One on each line. Any other number fails.", 4)
    no_numbers = forms.BooleanField(label="Allow no numbers at all", required=False)
    require_action = forms.BooleanField(label="Must ask the reader to act", required=False)
    action_verbs = MultilineTextField("More verbs that count as asking", "One on each line.", 1)
    placeholders = forms.BooleanField(label="No unfilled placeholders (always on with any rule above)", required=False)


class AssertionForm(forms.Form):
    id = forms.CharField(required=False, widget=forms.HiddenInput)
    type = forms.ChoiceField(choices={"": "none"} | {name: name for name in ASSERTION_TYPES}, required=False)
    value = MultilineTextField("Value", rows=1)
    case_sensitive = forms.NullBooleanField(
        label="Letter case", widget=forms.Select(choices=[("", "default"), (True, "must match"), (False, "ignored")])
    )


AssertionFormSet = forms.formset_factory(AssertionForm, extra=EXTRA_ASSERTION_FORMS, max_num=200)


class CaseEditor:
    def __init__(self, case: Case | None, data: QueryDict | None) -> None:
        self.form = CaseForm(data, initial=_get_case_initial(case) if case else None, label_suffix="")
        assertions = [_get_assertion_initial(assertion) for assertion in case.assertions] if case else []
        self.assertions = AssertionFormSet(data, initial=assertions, form_kwargs={"label_suffix": ""})
        if case:
            self.form.fields["id"].disabled = self.form.fields["split"].disabled = True

    def build_spec(self) -> CaseSpec:
        if not (self.form.is_valid() and self.assertions.is_valid()):
            raise InputError("Correct the marked fields.")
        cleaned_data = self.form.cleaned_data
        content = {name: cleaned_data[name] for name in ("id", "category", "split", "input", "reference")}
        content["brief"] = _parse_brief(cleaned_data["brief"])
        content["constraints"] = _build_constraints(cleaned_data)
        if not (content["brief"] or content["input"]):
            raise InputError("A case needs an input or a brief.")
        content["assertions"] = [
            {name: value for name, value in row.items() if value not in (None, "")}
            for row in self.assertions.cleaned_data
            if row.get("type")
        ]
        check_storable(content)
        return CaseSpec.parse(content)


def _get_case_initial(case: Case) -> dict[str, Any]:
    constraints = case.constraints or {}
    return {
        **{name: getattr(case, name) for name in ("category", "split", "input", "reference")},
        **{name: constraints.get(name) for name in (*LIMIT_CONSTRAINTS, "require_action")},
        **{name: "\n".join(constraints.get(name, [])) for name in LIST_CONSTRAINTS},
        "id": case.key,
        "brief": _format_brief(case.brief),
        "no_numbers": constraints.get("allowed_numbers") == [],
        "placeholders": case.constraints is not None,
    }


def _get_assertion_initial(assertion: dict[str, Any]) -> dict[str, Any]:
    if assertion["type"] == "json_schema" and not isinstance(assertion["value"], str):
        return assertion | {"value": json.dumps(assertion["value"], ensure_ascii=False)}
    return assertion


def _format_brief(brief: dict[str, Any] | None) -> str:
    """Return `name: value` lines if they parse back to `brief`, and JSON otherwise."""
    lines = "\n".join(f"{name}: {value}" for name, value in (brief or {}).items())
    round_trips = _parse_brief_lines(lines) == (brief or {}) and lines[:1] != "{"
    return lines if round_trips else json.dumps(brief, indent=2, ensure_ascii=False)


def _parse_brief_lines(text: str) -> dict[str, str]:
    parts = (line.partition(":") for line in text.split("\n") if line.strip())
    return {name.strip(): value.strip() for name, _, value in parts}


def _parse_brief(text: str) -> dict[str, Any] | None:
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(Problem(f"is not valid JSON: {error}", field="brief")) from None
    lines = [line for line in text.split("\n") if line.strip()]
    if not all(":" in line for line in lines) or len(_parse_brief_lines(text)) < len(lines):
        raise InputError(Problem("write each line as “name: value”, with a unique name", field="brief"))
    return _parse_brief_lines(text) or None


def _build_constraints(cleaned_data: dict[str, Any]) -> dict[str, Any] | None:
    constraints = {name: cleaned_data[name] for name in LIMIT_CONSTRAINTS if cleaned_data[name] is not None}
    for name in LIST_CONSTRAINTS:
        if lines := list(filter(str.strip, cleaned_data[name].split("\n"))):
            constraints[name] = lines
    if cleaned_data["no_numbers"]:
        constraints.setdefault("allowed_numbers", [])
    if cleaned_data["require_action"]:
        constraints["require_action"] = True
    return constraints if constraints or cleaned_data["placeholders"] else None
