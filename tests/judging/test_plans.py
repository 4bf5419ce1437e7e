import json
from collections import Counter

import pytest

from judging.plans import JudgeRunPlan, estimate_cost
from model_calls.models import Call
from tests.judging.support import compute_budget, get_output_number, make_judge, run_judging


def test_stopped_run_has_judged_random_sample(standin, project, make_run):
    run_judging(make_judge(project, repeats=2), make_run(outputs=400), budget_usd=compute_budget(80))
    judged = Counter(map(get_output_number, standin.requests))
    assert (len(judged), set(judged.values())) == (40, {2})
    assert {number // 134 for number in judged} == {0, 1, 2}


def test_estimate_cost_counts_only_unscored_calls_and_sends_none(standin, project, make_run):
    version, run = make_judge(project, repeats=2), make_run(outputs=10)
    initial = estimate_cost(JudgeRunPlan(version, run))
    assert (initial.calls, Call.objects.count(), initial.left_today_usd) == (20, 0, 50)
    assert initial.cost_usd == pytest.approx((initial.input_tokens * 2 + initial.output_tokens * 10) / 1e6)
    assert estimate_cost(JudgeRunPlan(version, run), use_batches=True).cost_usd == pytest.approx(
        initial.cost_usd / 2, abs=1e-6
    )

    run_judging(version, run, item_ids=[run.items.first().pk])
    remaining = estimate_cost(JudgeRunPlan(version, run))
    assert (remaining.calls, remaining.already_scored, remaining.output_tokens) == (18, 2, 1800)
    body_length = len(json.dumps(standin.requests[0].body))
    assert body_length / 5 < remaining.input_tokens / 18 < body_length / 3
