import statistics

import pytest

from evalcore.rubric_spec import CriterionSpec
from judging.demo import simulate_judge_response
from judging.prompt import JudgeInput, build_user_prompt, format_output_text, parse_judge_response
from model_calls.providers.types import ModelRequest
from tests.judging.support import BETTER, CORRECT, build_criterion

BRIEF = {"event": "Flight CL308 now departs from Gate B12", "action": "view boarding pass"}
GOOD = "Your flight CL308 now departs from Gate B12. View your boarding pass."


def simulate_scores(spec, judge_input, repeats=20):
    criteria = [CriterionSpec.parse(spec)]
    requests = (ModelRequest(build_user_prompt(judge_input), sample=sample) for sample in range(repeats))
    return [parse_judge_response(simulate_judge_response(request, criteria), criteria)[0].score for request in requests]


def build_notification(body):
    return JudgeInput(format_output_text("", "Gate change", body), brief=BRIEF)


@pytest.mark.parametrize(
    ("key", "worse"),
    [
        ("clarity", f"Please be advised that, pursuant to optimization, {GOOD}"),
        ("clarity", GOOD + " We have been thinking about this for a long while and wanted to tell you" * 3),
        ("tone", "GO TO GATE B12 NOW!!! Your flight CL308 departs there!"),
        ("tone", f"Hurry, last chance: {GOOD}"),
        ("relevance", "Something has changed. View your account."),
        ("persuasion", "Your flight CL308 now departs from Gate B12."),
    ],
)
def test_demo_judge_scores_defective_output_lower(key, worse):
    spec = build_criterion(key, "ordinal", 1, 2, 3, 4, 5)
    good, bad = (statistics.mean(simulate_scores(spec, build_notification(body))) for body in (GOOD, worse))
    assert good >= 4
    assert bad <= good - 1


def test_demo_judge_is_deterministic_and_varies_between_repeats():
    spec, judge_input = build_criterion("tone", "ordinal", 1, 2, 3, 4, 5), build_notification(GOOD)
    assert simulate_scores(spec, judge_input) == simulate_scores(spec, judge_input)
    assert len(set(simulate_scores(spec, judge_input))) > 1


def test_demo_judge_compares_output_with_reference():
    right, wrong = (JudgeInput(answer, input="Capital of France?", reference="Paris") for answer in ("Paris.", "Lyon."))
    assert (set(simulate_scores(CORRECT, right)), set(simulate_scores(CORRECT, wrong))) == ({1}, {0})


def test_demo_judge_handles_pairs_nominal_scales_and_unusual_text():
    assert set(simulate_scores(BETTER, JudgeInput("HURRY!!! BUY NOW!!!", GOOD, BRIEF))) == {0}
    assert set(
        simulate_scores(build_criterion("topic", "nominal", "billing", "flight", "other"), JudgeInput(GOOD))
    ) == {1}
    for text in ("", "!!!", "日本語のテキスト", "a" * 1_000_000):
        assert simulate_scores(CORRECT, JudgeInput(text), 1)[0] in (0, 1)
