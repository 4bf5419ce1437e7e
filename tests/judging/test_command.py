import json
import shlex
import sys

import pytest

from judging.models import JudgeVersion
from tests.judging.support import CALL_USD, CLEAR, CORRECT, compute_budget, count_states, get_output_number, write_judge

JUDGE_SCRIPT = """
import json, sys
asked = json.load(sys.stdin)
assert "Is it correct?" in asked["system"]
if "Answer 0" in asked["prompt"]:
    sys.exit("out of memory")
print(json.dumps({"correct": {"reason": "Fine.", "level": "pass"}}))
"""


@pytest.fixture
def run_judge(cli, make_run, tmp_path):
    make_run("r", 5)
    return lambda *options, **spec: cli("judge", "--run", "r", "--judge", write_judge(tmp_path, **spec), *options)


def test_judge_command_counts_errors_and_exits_0(standin, run_judge):
    standin.fault = lambda request: "too_long" if get_output_number(request) == 0 else None
    result = run_judge("--wait", "--json", criteria=[CORRECT, CLEAR])
    expected = {"scored": 8, "errors": 2, "pending": 0, "cached": 0, "cost_usd": pytest.approx(4 * CALL_USD)}
    assert (result.exit_code, {key: json.loads(result.stdout)[key] for key in expected}) == (0, expected)
    assert "5 calls for 5 items, about 0.0" in result.stderr


def test_judge_command_exits_4_and_resumes_when_key_is_missing_or_invalid(standin, run_judge, monkeypatch):
    for key, expected_message in (("", "set ANTHROPIC_API_KEY"), ("wrong", "rejected the key")):
        with monkeypatch.context() as patch:
            patch.setenv("ANTHROPIC_API_KEY", key)
            result = run_judge("--wait", "--json")
        assert (result.exit_code, json.loads(result.stdout)["pending"], result.stderr.count(expected_message)) == (
            4,
            5,
            1,
        )
    assert (run_judge("--wait").exit_code, count_states()) == (0, {"scored": 5})


def test_judge_command_budget_option_overrides_file_budget(standin, run_judge):
    assert run_judge("--wait", budget=compute_budget(2)).exit_code == 4
    assert count_states() == {"scored": 2}
    assert run_judge("--wait", "--budget", 1, budget=compute_budget(2)).exit_code == 0
    assert JudgeVersion.objects.count() == 1


def test_judge_command_counts_errors_by_cause(standin, run_judge):
    standin.fault = lambda request: {0: "prose", 1: "prose", 2: "refusal"}.get(get_output_number(request))
    assert "3 errors (2 unreadable, 1 refused)" in run_judge("--wait").stdout


def test_judge_command_accepts_stored_rubric_and_explains_missing_file(standin, run_judge):
    run_judge("--estimate")
    assert run_judge("--wait", rubric="correct").exit_code == 0
    assert "relative to this file's directory" in run_judge(rubric="evals/rubric.yaml").stderr
    assert "repeats" in run_judge(temperature=0).stderr


def test_judge_command_estimate_sends_no_request(standin, run_judge):
    assert (json.loads(run_judge("--estimate", "--json").stdout)["calls"], standin.calls) == (5, 0)


def test_judge_command_queues_cancels_and_resumes_by_name(cli, run_judge):
    queued = run_judge(model="demo")
    assert (queued.exit_code, "No worker is running" in queued.stderr) == (0, True)
    assert "cancelled" in run_judge("--cancel", model="demo").stdout
    assert "(simulated) on r: done. 5 scored" in cli("judge", "--run", "r", "--judge", "strict", "--wait").stdout


def test_exec_model_runs_only_given_command_and_is_not_cached(run_judge):
    command = shlex.join([sys.executable, "-SE", "-c", JUDGE_SCRIPT])
    assert run_judge("--wait", model="exec").exit_code == 4
    assert run_judge("--wait", "--exec-cmd", "no-such-command-here", model="exec").exit_code == 4
    assert run_judge("--wait", "--exec-cmd", command, model="exec").exit_code == 0
    assert count_states() == {"scored": 4, "failed": 1}
    twin = run_judge("--wait", "--json", "--exec-cmd", command, model="exec", name="twin")
    assert json.loads(twin.stdout)["cached"] == 0


@pytest.mark.parametrize(
    ("spec", "expected_message"),
    [
        ({"model": "gpt-4"}, "field model"),
        ({"seed": 0}, "field seed: unknown key"),
        ({"command": "rm x"}, "field command: unknown key"),
        ({"repeats": 0}, "field repeats"),
        ({"rubric": "absent.yaml"}, "absent.yaml"),
        ({"panel": ["demo", "openai:x"]}, "not both"),
        ({"examples": [{"criterion": "correct", "level": "maybe", "output": "x"}]}, "examples.0.level"),
    ],
)
def test_judge_command_exits_2_and_stores_nothing_when_file_is_invalid(run_judge, spec, expected_message):
    result = run_judge("--wait", **spec)
    assert (result.exit_code, expected_message in result.stderr, JudgeVersion.objects.count()) == (2, True, 0)
