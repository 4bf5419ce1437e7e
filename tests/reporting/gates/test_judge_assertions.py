import pytest

from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from prompts.models import AssertionResult
from tests.support.generation import SHORT, run_demo_generation

POLICY = "hard: {min_pass_rate: 1}"
QUESTION = "The reply apologises."
ASSERTIONS = [{"type": "max_words", "value": 100}, {"type": "judge", "value": QUESTION}]
CASES = [{"id": key, "input": "Refund me.", "assertions": ASSERTIONS} for key in "ab"]


@pytest.mark.parametrize(("text", "expected_code"), [("No.", 3), ("word " * 101, 1)])
def test_gate_does_not_pass_when_a_judge_assertion_was_never_run(make_run, gate, text, expected_code):
    make_run("v1", [{"case_id": key, "output": text} for key in "ab"], CASES)
    result = gate("v1", POLICY)
    assert result.exit_code == expected_code
    assert "never run on 2 outputs" in result.report["hard"][0]["reason"]


@pytest.mark.parametrize(
    ("question", "judged_keys", "error", "expected_code"),
    [(QUESTION, "ab", "", 0), (QUESTION, "a", "", 3), ("Is it short?", "ab", "", 3), (QUESTION, "ab", "refused", 3)],
)
def test_gate_accepts_judgments_on_the_same_question(
    access, make_run, gate, question, judged_keys, error, expected_code
):
    make_run("v1", [{"case_id": key, "output": "Sorry."} for key in "ab"], CASES)
    levels = [{"value": "fail"}, {"value": "pass"}]
    spec = {"name": "r", "criteria": [{"id": "c", "question": question, "scale": "binary", "levels": levels}]}
    rows = [{"output_id": key, "judge": "j", "score": "pass", "error": error} for key in judged_keys]
    import_file(access, FileImport(kind="judgments", file=rows, run="v1", rubric=spec))
    assert gate("v1", POLICY).exit_code == expected_code


@pytest.mark.parametrize(("ask_judge", "expected_code"), [(True, 0), (False, 3)])
def test_gate_accepts_assertions_that_the_generation_asked(access, gate, ask_judge, expected_code):
    run = run_demo_generation(access, [SHORT], cases=CASES, ask_judge=ask_judge).run
    assert gate(run.name, POLICY).exit_code == expected_code


def test_gate_does_not_pass_when_a_generation_got_no_answer(access, gate):
    run = run_demo_generation(access, [SHORT], cases=CASES).run
    AssertionResult.objects.filter(case__key="a").update(yes=None)
    assert gate(run.name, POLICY).exit_code == 3
