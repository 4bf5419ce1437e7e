import json
import threading
import time
from unittest.mock import Mock

import pytest

from cases.checks import assertions, json_schema, patterns
from cases.checks.grading import aggregate_checks, grade_output
from cases.checks.spec import CaseSpec
from cases.parsers import OutputRow
from cases.scorecards.graded_run import grade_outputs
from evalcore.errors import InputError

SLOW_PATTERN, BACKTRACKING_TEXT = "^(a|a)+$", "a" * 60 + "!"
PERSON_SCHEMA = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def build_case(kind, value=None, **options):
    return CaseSpec.parse({"id": "c", "assertions": [{"type": kind, "value": value, **options}]}, "cases.jsonl", 3)


@pytest.fixture
def short_timeouts(monkeypatch):
    monkeypatch.setattr(assertions, "CHECK_TIMEOUT_SECONDS", 0.02)
    monkeypatch.setattr(json_schema, "CHECK_TIMEOUT_SECONDS", 0.02)
    monkeypatch.setattr(patterns, "BATCH_BUDGET_SECONDS", 0.3)


@pytest.mark.parametrize(
    ("kind", "value", "text", "passed"),
    [
        ("contains", "refund", "REFUNDED", True),
        ("contains", "café", "CAFE\u0301", True),
        ("contains", 42, "it is 42", True),
        ("contains", "a.c", "abc", False),
        ("not_contains", "free", "Freeze", False),
        ("not_contains", "free", "", True),
        ("regex", r"ref\d{5}", "see REF00012.", True),
        ("regex", r"^\p{L}+$", "a1", False),
        ("equals", "Paris", " Paris\n", True),
        ("equals", "Paris", "paris", False),
        ("equals", "", "", True),
        ("json", "", '{"a": 1}', True),
        ("json", None, '```json\n{"a": "```"}\n```\n', True),
        ("json", None, "```\n[1]\n```", True),
        ("json", None, 'Here: {"a": 1}', False),
        ("json", None, '{"a": NaN}', False),
        ("json", None, "", False),
        ("json", None, "[" * 5000, False),
        ("json_schema", PERSON_SCHEMA, '```json\n{"age": 3}\n```', True),
        ("json_schema", json.dumps(PERSON_SCHEMA), '{"age": "3"}', False),
        ("json_schema", PERSON_SCHEMA, "age: 3", False),
        ("json_schema", {"uniqueItems": True}, '[{"a": 1}, {"a": 1.0}]', False),
        ("json_schema", {"uniqueItems": True}, "[1, true]", True),
        ("json_schema", {"patternProperties": {"^x": {}}, "additionalProperties": False}, '{"x1": 1}', True),
        ("json_schema", {"patternProperties": {"^x": {}}, "additionalProperties": False}, '{"y": 1}', False),
        ("json_schema", {"$schema": DRAFT_7, "items": [{"type": "string"}]}, "[1]", False),
        ("json_schema", {"$defs": {"n": {"type": "null"}}, "$ref": "#/$defs/n"}, "null", True),
        ("json_schema", {"$ref": "#"}, "1", False),
        ("max_words", "3", " one  two\nthree ", True),
        ("max_words", 2, "one two three", False),
        ("max_words", 3, "请前往登机口", False),
        ("max_chars", 1, "🇫🇷", True),
        ("max_chars", "3", "four", False),
    ],
)
def test_grade_output_applies_each_assertion_type(kind, value, text, passed):
    [result] = grade_output(build_case(kind, value), text)
    assert (result.check, result.passed, bool(result.detail)) == (kind, passed, not passed)


@pytest.mark.parametrize(("kind", "passed"), [("contains", False), ("not_contains", True), ("regex", False)])
def test_grade_output_respects_case_sensitive(kind, passed):
    assert grade_output(build_case(kind, "FREE", case_sensitive=True), "free")[0].passed is passed


def test_grade_output_skips_judge_assertion():
    results = grade_output(build_case("judge", "is polite"), "Go away")
    assert results[0].passed is None
    assert aggregate_checks(results) is None


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("javascript", "1", "unknown check type 'javascript'"),
        ("contains", "", "must not be empty"),
        ("contains", ["a"], "must be a string, not list"),
        ("max_words", "many", "non-negative integer"),
        ("max_chars", -1, "non-negative integer"),
        ("regex", "(", "not a valid regular expression"),
        ("regex", "((a{1000}){1000}){1000}", "too large"),
        ("regex", "a{999999999}", "too large"),
        ("json_schema", {"type": "thing"}, "not a valid JSON Schema"),
        ("json_schema", {"pattern": "("}, "not a valid regular expression"),
        ("json_schema", {"$ref": "other.json"}, "none is fetched"),
        ("json_schema", {"$ref": "#/$defs/absent"}, "not inside the schema"),
    ],
)
def test_case_spec_rejects_invalid_assertion_with_location(kind, value, cause):
    with pytest.raises(InputError, match=f"cases.jsonl, line 3, field assertions.0: .*{cause}"):
        build_case(kind, value)


@pytest.mark.parametrize(
    "constraints",
    [{"max_chars": 3}, {"max_body_chars": True}, {"allowed_numbers": ["ten"]}, {"required_phrases": [" "]}],
)
def test_case_spec_rejects_invalid_constraint(constraints):
    with pytest.raises(InputError, match=f"field constraints.{next(iter(constraints))}"):
        CaseSpec.parse({"id": "c", "constraints": constraints})


def build_exponential_schema():
    parts = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    return {"$defs": parts | {"d40": {}}, "$ref": "#/$defs/d0"}


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("regex", SLOW_PATTERN, BACKTRACKING_TEXT),
        ("json_schema", {"pattern": SLOW_PATTERN}, json.dumps(BACKTRACKING_TEXT)),
        ("json_schema", {"not": {"pattern": SLOW_PATTERN}}, json.dumps(BACKTRACKING_TEXT)),
        ("json_schema", {"items": {"$schema": DRAFT_7, "pattern": SLOW_PATTERN}}, json.dumps([BACKTRACKING_TEXT])),
        (
            "json_schema",
            {"additionalProperties": False, "patternProperties": {SLOW_PATTERN: {}}},
            json.dumps({BACKTRACKING_TEXT: 1}),
        ),
        ("json_schema", build_exponential_schema(), "1"),
    ],
)
def test_grade_raises_instead_of_failing_the_output_on_timeout(short_timeouts, kind, value, text):
    with pytest.raises(InputError, match="timed out on this output"):
        grade_output(build_case(kind, value), text)


def test_search_gives_the_same_result_while_other_threads_use_the_cpu():
    pattern, text = r"(\w|\w\w)+$", "a" * 20 + "! ok"
    started = time.thread_time()
    assert patterns.search_pattern(pattern, text, False, 10)
    timeout_seconds = 3 * (time.thread_time() - started)
    stop = threading.Event()

    def consume_cpu():
        while not stop.is_set():
            sum(range(1000))

    thread = threading.Thread(target=consume_cpu)
    thread.start()
    try:
        assert patterns.search_pattern(pattern, text, False, timeout_seconds)
    finally:
        stop.set()
        thread.join()


def test_search_retries_when_the_engine_times_out_before_this_thread_used_its_time(monkeypatch):
    compiled = Mock(**{"search.side_effect": [TimeoutError, TimeoutError, object()]})
    monkeypatch.setattr(patterns, "compile_pattern", lambda *arguments: compiled)
    assert patterns.search_pattern("a", "a", False, 1)
    assert [call.kwargs["timeout"] for call in compiled.search.call_args_list] == [1, 2, 4]


def test_grade_outputs_raises_when_time_budget_is_exhausted(monkeypatch):
    monkeypatch.setattr(patterns, "BATCH_BUDGET_SECONDS", 0.1)
    outputs = [OutputRow(line, f"o{line}", "c", "a" * 22 + "!") for line in range(1, 10_001)]
    with pytest.raises(InputError, match="outputs.jsonl, line .* is too slow") as raised:
        grade_outputs([build_case("regex", "(a|aa)+$")], outputs, "outputs.jsonl")
    assert raised.value.problems[0].line < 100


@pytest.mark.parametrize(
    ("kind", "value", "text", "passed"),
    [
        ("regex", "/users/{id}", "GET /users/{id}", True),
        ("regex", "size{d}", "anything", False),
        ("regex", r"^\p{Lu}{2}\{x{1,}$", "ÉA{xx", True),
        ("regex", "^café$", "cafe\u0301", True),
        ("regex", "(?m)^one$", "one\r\ntwo", True),
        ("equals", "one\ntwo", "one\r\ntwo", True),
    ],
)
def test_grade_output_normalizes_braces_accents_and_line_breaks(kind, value, text, passed):
    case = CaseSpec.parse({"id": "c", "assertions": [{"type": kind, "value": value}]})
    assert grade_output(case, text)[0].passed is passed
