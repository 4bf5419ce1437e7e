import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases.checks.spec import CaseSpec
from evalcore.errors import InputError
from evalcore.tabular.source import InputSource
from model_calls.templating import PromptSpec, read_prompt
from prompts.generation.template_fields import check_placeholders, render_step
from prompts.generation.word_diffs import diff_words

CASE = CaseSpec.parse(
    {
        "id": "c",
        "brief": {"event": "Gate {{reference}}", "seats": [1]},
        "reference": "secret",
        "constraints": {"max_body_chars": 9},
    }
)


def render_template(template, case=CASE):
    prompt = PromptSpec.from_template("p", template)
    check_placeholders(prompt, [case])
    return render_step(prompt, 0, case, {})[1]


def test_render_step_substitutes_fields_once():
    template = r'{{ brief.event }} {{seats}} {{constraints.max_body_chars}} {"a": {"b": 1}} \{{x}} {% if %} \1'
    assert render_template(template) == r'Gate {{reference}} [1] 9 {"a": {"b": 1}} {{x}} {% if %} \1'


def test_render_step_appends_input_when_template_omits_it():
    assert render_template("Answer.", CaseSpec(id="c", input="Why?")) == "Answer.\n\nWhy?"


@pytest.mark.parametrize("name", ["inptu", "reference", "input.__class__", "input | upper", "7*7", "brief.gate"])
def test_check_placeholders_rejects_unknown_placeholder(name):
    with pytest.raises(InputError, match="unknown placeholder .* the available fields are input, .*brief.event"):
        render_template(f"{{{{{name}}}}}")


def test_check_placeholders_reports_case_that_lacks_field():
    with pytest.raises(InputError, match="missing from 1 of the cases, such as 'd'"):
        check_placeholders(PromptSpec.from_template("p", "{{event}}"), [CASE, CaseSpec(id="d", input="Hi")])


def test_read_prompt_rejects_reference_to_later_step():
    chain = b"name: p\nsteps:\n  - {name: a, template: '{{steps.b}}'}\n  - {name: b, template: x}\n"
    with pytest.raises(InputError, match="chain.yaml.*no earlier step"):
        read_prompt(InputSource("chain.yaml", chain))


def test_diff_words_marks_only_changed_words():
    spans = diff_words("Go to gate B12", "Go now to gate C7 please")
    assert [(span["kind"], span["text"]) for span in spans] == [
        ("same", "Go "),
        ("added", "now "),
        ("same", "to gate "),
        ("removed", "B12"),
        ("added", "C7 please"),
    ]


def test_diff_words_compares_sentences_when_text_is_long():
    before = "".join(f"This is sentence number {n}. " for n in range(1000))
    spans = diff_words(before, before.replace("500", "five hundred"))
    assert [span["text"] for span in spans if span["kind"] == "removed"] == ["This is sentence number 500. "]
    assert "".join(span["text"] for span in spans if span["kind"] != "added") == before


@given(st.text("ab 免\n.", max_size=30), st.text("ab 免\n.", max_size=30))
def test_diff_words_reconstructs_both_texts(before, after):
    spans = diff_words(before, after)
    assert "".join(span["text"] for span in spans if span["kind"] != "added") == before
    assert "".join(span["text"] for span in spans if span["kind"] != "removed") == after


@pytest.mark.parametrize("template", ["{brief}", "${input}", "{{brief}", "{event}", "{{brief}} {constraints}"])
def test_check_placeholders_rejects_field_in_single_braces(template):
    with pytest.raises(InputError, match="is not filled in; write"):
        render_template(template)


def test_check_placeholders_allows_literal_braces_when_task_is_used():
    assert render_template("{{seats}}. Leave no {event} or {name}.") == "[1]. Leave no {event} or {name}."
