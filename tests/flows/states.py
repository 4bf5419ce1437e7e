"""Builders for a partly configured project, and for one with every kind of failure."""

import os
from unittest.mock import patch

from django.urls import reverse

from cases.runs.services import RunPushRequest, push_outputs
from reporting.gates.baselines import BaselineChoice
from reporting.gates.policy import GatePolicy
from reporting.gates.services import evaluate_gate
from tests.judging.support import CORRECT, build_criterion, get_output_number, make_judge, run_judging
from tests.labeling.support import RaterClient, make_queue
from tests.support.generation import SHORT, run_demo_generation

LONG = "an_unbroken_name_of_the_kind_that_a_build_makes_" * 3


def build_new_project(access):
    """A run with no checks, and a judge that has judged nothing."""
    outputs = [{"case_id": f"c{n}", "input": f"Question {n}", "output": f"Answer {n}"} for n in range(5)]
    push_outputs(access, RunPushRequest(name="first", outputs=outputs))
    make_judge(access.project, name="idle", model="demo")


def build_project_with_failures(access, standin):
    """Long names and texts, many criteria, and one of each failure. Returns the failures' pages and causes."""
    project, many = (
        access.project,
        [build_criterion(f"{LONG[: 12 * n]}{n}", "ordinal", *range(1, 11)) for n in range(4)],
    )
    cases = [
        {"id": f"{LONG}{n}", "input": "Why? " * 200, "category": LONG, "constraints": {"required_phrases": [LONG]}}
        for n in range(12)
    ]
    outputs = [{"case_id": f"{LONG}{n}", "system": LONG, "output": f"{LONG * 9} {n}"} for n in range(11)]
    run, _ = push_outputs(access, RunPushRequest(name=LONG, dataset=LONG, branch=LONG, cases=cases, outputs=outputs))
    standin.fault = lambda request: [None, "refusal", "400"][get_output_number(request) % 3]
    failing_judge = make_judge(project, [CORRECT, *many], name=LONG)
    with patch.dict(os.environ, ANTHROPIC_API_KEY=""):
        keyless = run_judging(make_judge(project, name="keyless"), run)
    judged = [
        keyless,
        run_judging(make_judge(project, name="costly"), run, budget_usd=0.001),
        run_judging(failing_judge, run),
    ]
    rubric = failing_judge.rubric_version.rubric.name
    queue = make_queue(access, run, rubric, size=4, name=LONG)
    rater = RaterClient(access, queue)
    rater.skip_assignment(rater.lease_next(), LONG)
    rater.submit_labels(rater.lease_next(), {each.key: each.spec.names[0] for each in queue.criteria}, note=LONG)
    soft = [{"criterion": "correct", "judge": LONG, "min_score": 0.5}]
    gate = evaluate_gate(access, run, GatePolicy.parse({"hard": {"min_pass_rate": 1}, "soft": soft}), BaselineChoice())
    standin.fault = lambda request: "400"
    failed = run_demo_generation(access, [SHORT | {"id": LONG[:100]}], model="anthropic:claude-sonnet-5-6")
    causes = ["ANTHROPIC_API_KEY", "budget of 0.001", "refused", "The gate failed", "Every call failed"]
    pages = [("judge-run", each.id) for each in judged] + [("gate", gate.id), ("generation", failed.id)]
    return {reverse(name, args=[project.slug, pk]): cause for (name, pk), cause in zip(pages, causes, strict=True)}
