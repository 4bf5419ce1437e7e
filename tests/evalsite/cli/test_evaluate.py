import json
import subprocess
import sys

import pytest

CONSTRAINTS = {"max_title_chars": 20, "required_phrases": ["Gate B12"], "allowed_numbers": [12]}
CASES = [
    {"id": key, "category": "travel", "brief": {"event": "Gate B12"}, "constraints": CONSTRAINTS} for key in "abcd"
]
PASSING_OUTPUT = {"title": "New gate", "body": "Go to Gate B12."}


@pytest.fixture
def write_jsonl(tmp_path):
    def write_rows(name, rows):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write_rows


@pytest.fixture
def evaluate(file_cli, write_jsonl):
    def run_evaluate(outputs, *options, cases=CASES):
        case_options = ["--cases", write_jsonl("cases.jsonl", cases)] if cases else []
        return file_cli("evaluate", *case_options, "--outputs", write_jsonl("outputs.jsonl", outputs), *options)

    return run_evaluate


def test_evaluate_counts_failures_errors_and_missing_outputs_but_not_unchecked_cases(evaluate, tmp_path):
    outputs = [
        {"case_id": "a", **PASSING_OUTPUT},
        {"case_id": "b", "title": "New gate", "body": "Gate B12 in 20 minutes"},
        {"case_id": "c", "error": "the model crashed"},
        {"case_id": "e", "output": "anything"},
    ]
    cases = [*CASES, {"id": "e", "input": "Hi", "assertions": [{"type": "judge", "value": "is kind"}]}]
    reports = ["--json-report", tmp_path / "new/r.json", "--markdown-report", tmp_path / "r.md"]
    result = evaluate(outputs, "--label", "@team | v1", *reports, cases=cases)
    scorecard = json.loads((tmp_path / "new/r.json").read_text())
    assert result.exit_code == 0
    assert (scorecard["passed"], scorecard["total"], scorecard["unchecked"], scorecard["pass_rate"]["value"]) == (
        1,
        4,
        1,
        0.25,
    )
    assert scorecard["mean_check_score"] == (1 + 0.75) / 4
    assert [(r["case_id"], r["passed"]) for r in scorecard["results"]] == [
        *zip("abce", (True, False, False, None), strict=True),
        ("d", False),
    ]
    markdown = (tmp_path / "r.md").read_text()
    for text in result.stdout, markdown:
        assert "1 of 4 passed" in text
        assert "20 is not among the allowed numbers 12" in text
        assert "the case has no output" in text
    assert "judge: not run" in result.stdout
    assert "@team" not in markdown


def test_evaluate_counts_repeats_and_both_sides_of_a_pair(evaluate):
    pairs = [
        {"case_id": "a", "output_id": n, "output_a": "Gate B12", "output_b": "", "system_a": "x", "system_b": "y"}
        for n in (1, 2)
    ]
    cases = [{"id": "a", "constraints": {"required_phrases": ["Gate B12"]}}]
    scorecard = json.loads(evaluate(pairs, "--json", cases=cases).stdout)
    assert [(group["name"], group["passed"], group["total"]) for group in scorecard["systems"]] == [
        ("x", 2, 2),
        ("y", 0, 2),
    ]


@pytest.mark.parametrize(("minimum", "code"), [("0.75", 0), ("0.76", 1), ("75", 2), ("nan", 2)])
def test_evaluate_exit_code_follows_min_pass_rate(evaluate, minimum, code):
    assert evaluate([{"case_id": key, **PASSING_OUTPUT} for key in "abc"], "--min-pass-rate", minimum).exit_code == code


def test_evaluate_rejects_min_pass_rate_when_there_are_no_checks(evaluate):
    outputs = [{"case_id": "a", "input": "Hi", "output": "Hello"}]
    assert json.loads(evaluate(outputs, "--json", cases=None).stdout)["pass_rate"]["value"] is None
    assert evaluate(outputs, "--min-pass-rate", "0.5", cases=None).exit_code == 2


def test_evaluate_names_the_line_and_writes_no_report_when_case_is_unknown(evaluate, tmp_path):
    result = evaluate(
        [{"case_id": "a", **PASSING_OUTPUT}, {"case_id": "z", **PASSING_OUTPUT}], "--json-report", tmp_path / "r.json"
    )
    assert result.exit_code == 2
    assert "outputs.jsonl, line 2, field case_id: there is no case with the id 'z'" in result.stderr
    assert not (tmp_path / "r.json").exists()


def test_evaluate_rejects_conflicting_inputs_for_one_case(evaluate):
    result = evaluate([{"case_id": "a", "output_id": n, "input": n, "output": "x"} for n in "12"], cases=None)
    assert (result.exit_code, "line 2, field input" in result.stderr) == (2, True)


def test_compare_shows_each_report_against_the_first(evaluate, file_cli, tmp_path):
    for name, keys in ("old", "abc"), ("new", "bcd"):
        evaluate(
            [{"case_id": key, **PASSING_OUTPUT} for key in keys],
            "--label",
            name,
            "--json-report",
            tmp_path / f"{name}.json",
        )
    result = file_cli("compare", tmp_path / "old.json", tmp_path / "new.json", "--markdown-report", tmp_path / "c.md")
    assert result.exit_code == 0
    assert "regressed: a\n  fixed: d" in result.stdout
    markdown = (tmp_path / "c.md").read_text()
    assert "| new | 3 of 4 | 75.0%" in markdown
    assert "could be chance" in markdown


def test_compare_rejects_json_that_is_not_a_report(file_cli, write_jsonl):
    result = file_cli("compare", write_jsonl("other.json", [{"a": 1}]))
    assert (result.exit_code, "other.json: is not a report" in result.stderr) == (2, True)


@pytest.mark.process
def test_evaluate_loads_neither_django_nor_numpy():
    script = "import sys, evalsite.cli.commands.evaluate; print({'django', 'numpy', 'jsonschema'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_evaluate_rejects_report_path_that_is_an_input(evaluate, tmp_path):
    result = evaluate([{"case_id": "a", **PASSING_OUTPUT}], "--json-report", tmp_path / "new/../outputs.jsonl")
    assert (result.exit_code, "would be overwritten" in result.stderr) == (2, True)
    assert "Go to Gate B12." in (tmp_path / "outputs.jsonl").read_text()
