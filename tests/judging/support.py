"""Helpers that create and run judges, for the tests of `judging` and `model_calls`."""

import json
import time
from collections import Counter

from evalcore.rubric_spec import RubricSpec
from judging.lifecycle import start_judging
from judging.models import Judgment
from judging.selectors import describe_judge_run
from judging.spec import JudgeSpec
from judging.versions import store_judge
from model_calls.jobs.execution import run_job_to_completion
from rubrics.services import store_rubric

SONNET = "anthropic:claude-sonnet-5-6"
#: The cost of the stand-in's 1,000 input and 100 output tokens on `SONNET`.
CALL_USD = 0.003
#: The approximate worst-case cost of one call by a judge from `make_judge`.
MAX_CALL_USD = 0.026


def compute_budget(call_count):
    """Return a budget in USD that lets exactly `call_count` stand-in calls start."""
    return (call_count - 0.5) * CALL_USD + MAX_CALL_USD


def build_criterion(key, scale, *levels):
    return {"id": key, "question": f"Is it {key}?", "scale": scale, "levels": [{"value": v} for v in levels]}


def build_rubric(*criteria):
    return {"name": "-".join(criterion["id"] for criterion in criteria), "criteria": list(criteria)}


CORRECT = build_criterion("correct", "binary", "fail", "pass")
CLEAR = build_criterion("clear", "ordinal", 1, 2, 3, 4, 5)
BETTER = build_criterion("better", "pairwise", "a", "tie", "b")


def make_judge(project, criteria=(CORRECT,), name="strict", **spec):
    spec = spec if "panel" in spec else {"model": SONNET} | spec
    rubric_version = store_rubric(project, RubricSpec.parse(build_rubric(*criteria)))
    return store_judge(project, JudgeSpec.parse({"name": name, **spec}), rubric_version)


def finish_judge_run(judge_run, exec_cmd=None):
    for job in judge_run.jobs:
        run_job_to_completion(job, exec_cmd)
    judge_run.refresh_from_db()
    return describe_judge_run(judge_run)


def run_judging(version, run, **options):
    """Judge `run` in this thread, and return the final progress."""
    return finish_judge_run(start_judging(version, run, **options))


def count_states(**filters):
    return Counter(Judgment.objects.filter(**filters).values_list("state", flat=True))


def get_output_number(request):
    """Return n for a request whose output is `Answer n`."""
    return int(request.sections["output"].split()[-1])


def write_judge(directory, criteria=(CORRECT,), **spec):
    (directory / "rubric.json").write_text(json.dumps(build_rubric(*criteria)))
    path = directory / "judge.yaml"
    path.write_text(json.dumps({"name": "strict", "rubric": "rubric.json", "model": SONNET} | spec))
    return path


def write_outputs(directory, count):
    rows = ({"case_id": f"c{n}", "input": f"Question {n}", "output": f"Answer {n}"} for n in range(count))
    path = directory / "outputs.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def wait_until(condition):
    """Poll `condition`. The timeout only prevents a failing test from hanging."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
