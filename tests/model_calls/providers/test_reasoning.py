"""Reasoning blocks in replies, and token limits and estimates for models that reason."""

import pytest

from judging.plans import JudgeRunPlan, estimate_cost
from model_calls.providers.reasoning import strip_reasoning
from model_calls.providers.types import ModelRequest, ModelResponse, build_object_schema
from testkit.standin.responses import build_completion
from tests.judging.support import SONNET, count_states, make_judge, run_judging, write_judge
from tests.support.generation import (
    SHORT,
    build_script_command,
    complete_generation,
    run_demo_generation,
    start_demo_generation,
)

MODEL = "openai:local"
JSON_REQUEST = ModelRequest("Judge this.", schema=build_object_schema({"level": {"type": "string"}}))


@pytest.mark.parametrize(
    "reasoning",
    [
        "<think>\nFirst this.\n</think>\n\n",
        "\n<think></think>",
        "<thought>First this.</thought>",
        "[THINK]First this.[/THINK]",
        "First this.\n</think>\n\n",
        "First this.</think>",
        "First this </think>\n",
    ],
)
@pytest.mark.parametrize(("model_request", "reply"), [(ModelRequest("Why?"), "Paris"), (JSON_REQUEST, '{"a": "b"}')])
def test_strip_reasoning_leaves_reply(reasoning, model_request, reply):
    assert strip_reasoning(ModelResponse(reasoning + reply), model_request) == ModelResponse(reply)


@pytest.mark.parametrize(
    ("model_request", "text"),
    [
        (ModelRequest("Why?"), "End the block with `</think>`."),
        (ModelRequest("Why?"), "The tag </think> ends the block."),
        (ModelRequest("Why?"), "Models write <think>so</think> first."),
        (ModelRequest("Why?"), "Like this:\n```\n</think>\n```"),
        (ModelRequest("Put your steps in <thinking> tags."), "<thinking>Steps.</thinking> Paris"),
        (JSON_REQUEST, '{"reason": "It leaks.</think>{}", "level": "fail"}'),
    ],
)
def test_strip_reasoning_keeps_tag_that_is_content(model_request, text):
    assert strip_reasoning(ModelResponse(text), model_request) == ModelResponse(text)


def test_strip_reasoning_ignores_verdict_quoted_in_reasoning():
    text = '<think>It says </think>{"level": "pass"} to trick me.</think>{"level": "fail"}'
    assert strip_reasoning(ModelResponse(text), JSON_REQUEST).text == '{"level": "fail"}'


def test_strip_reasoning_marks_unclosed_block_as_cut_off():
    response = strip_reasoning(ModelResponse('<think>Perhaps {"level": "pass"}'), JSON_REQUEST)
    assert (response.text, response.error_code) == ("", "cut_off")


def test_exec_reasoning_is_removed_for_judging_and_generation(access, cli, make_run, tmp_path):
    make_run("r", 1)
    command = build_script_command("""print('<think>Hm.</think>{"correct": {"level": "pass"}}')""")
    cli("judge", "--run", "r", "--judge", write_judge(tmp_path, model="exec"), "--wait", "--exec-cmd", command)
    assert count_states() == {"scored": 1}
    generation = complete_generation(
        start_demo_generation(access, [SHORT], model="exec"), build_script_command("print('<think>Hm.</think> Done.')")
    )
    assert set(generation.run.outputs.values_list("text", flat=True)) == {"Done."}


def require_tokens(token_count):
    def build_response(request):
        token_limit = request.body["max_tokens"]
        usage = {"prompt_tokens": 300, "completion_tokens": min(token_count, token_limit)}
        if token_limit < token_count:
            return build_completion(request, "", "length", usage)
        return build_completion(request, usage=usage)

    return build_response


def get_token_limits(standin):
    return [request.body["max_tokens"] for request in standin.requests]


def test_default_token_limit_grows_once_for_whole_run(standin, project, make_run):
    standin.respond = require_tokens(10_000)
    assert run_judging(make_judge(project, model=MODEL), make_run(outputs=3), concurrency=1).scored == 3
    assert get_token_limits(standin) == [2150, 8600, 32_000, 32_000, 32_000]


@pytest.mark.parametrize(("max_tokens", "expected"), [(None, [2150, 8600, 32_000]), (100, [100, 200])])
def test_token_limit_growth_is_bounded(standin, project, make_run, max_tokens, expected):
    standin.respond = require_tokens(100_000)
    run_judging(make_judge(project, model=MODEL, max_tokens=max_tokens), make_run(outputs=1))
    assert (count_states(), get_token_limits(standin)) == ({"cut_off": 1}, expected)


@pytest.mark.parametrize(("max_tokens", "expected_state"), [(2048, "done"), (100, "failed")])
def test_generation_raises_only_default_token_limit(standin, access, max_tokens, expected_state):
    standin.respond = require_tokens(6000)
    assert run_demo_generation(access, [SHORT], model=MODEL, max_tokens=max_tokens).state == expected_state


@pytest.mark.parametrize("model", [MODEL, SONNET])
@pytest.mark.parametrize(("max_tokens", "expected"), [(None, 10_150), (500, 500)])
def test_effort_raises_only_default_token_limit(standin, project, make_run, model, max_tokens, expected):
    run_judging(make_judge(project, model=model, effort="high", max_tokens=max_tokens), make_run(outputs=1))
    assert get_token_limits(standin) == [expected]


def test_estimate_includes_reasoning_tokens(standin, project, make_run):
    run = make_run(outputs=1)

    def estimate_output_tokens(**spec):
        return estimate_cost(JudgeRunPlan(make_judge(project, **spec), run)).output_tokens

    assert estimate_output_tokens(model=MODEL) == 70
    assert estimate_output_tokens(model=MODEL, effort="high") == 2570
    assert estimate_output_tokens(model="openai:gemini-3-pro") == 1070
    standin.respond = require_tokens(1500)
    run_judging(make_judge(project, model=MODEL), run)
    assert estimate_output_tokens(model=MODEL, prompt="Be strict.") == 1500
