"""Job budgets and the project's daily limits."""

from datetime import timedelta
from itertools import count

import pytest

from judging.lifecycle import start_judging
from model_calls.jobs import batch_runner
from model_calls.jobs.budget import get_daily_spend
from model_calls.jobs.execution import run_job_to_completion
from projects.models import Project
from tests.judging.support import (
    CALL_USD,
    MAX_CALL_USD,
    compute_budget,
    get_output_number,
    make_judge,
    run_judging,
    wait_until,
)


@pytest.mark.parametrize("concurrency", [None, 64])
def test_budget_stops_run_when_worst_case_is_not_covered(standin, project, make_run, concurrency):
    version, run = make_judge(project), make_run(outputs=50)
    stopped = run_judging(version, run, budget_usd=compute_budget(10), concurrency=concurrency)
    assert (stopped.state, stopped.scored, standin.calls) == ("stopped", 10, 10)
    assert (stopped.stopped_by, "could cost 0.02" in stopped.reason) == ("run_budget", True)
    assert run_judging(version, run).scored == 10  # a repeated request does not remove the budget
    assert (run_judging(version, run, budget_usd=1).state, standin.calls) == ("done", 50)


@pytest.mark.parametrize("in_batches", [False, True])
@pytest.mark.parametrize("cheap_call_count", [0, 1, 12])
@pytest.mark.parametrize("budget", [0.01, 0.07])
def test_budget_is_not_exceeded_when_responses_reach_max_tokens(
    standin, project, make_run, monkeypatch, budget, cheap_call_count, in_batches
):
    monkeypatch.setattr(batch_runner, "MIN_POLL_INTERVAL", timedelta(0))
    monkeypatch.setattr("model_calls.jobs.execution.POLL_INTERVAL_SECONDS", 0.01)
    response_counter = count()

    def build_answer(request):
        output_token_count = 10 if next(response_counter) < cheap_call_count else request.body["max_tokens"]
        standin.usage = {"input_tokens": 300, "output_tokens": output_token_count}
        return request.build_verdict()

    standin.answer = build_answer
    standin.fault = lambda request: "max_tokens" if request.attempt == 1 and get_output_number(request) % 2 else None
    stopped = run_judging(make_judge(project), make_run(outputs=60), budget_usd=budget, use_batches=in_batches)
    assert (stopped.stopped_by, stopped.cost_usd <= budget) == ("run_budget", True)


def test_budget_reserves_double_when_retry_doubles_max_tokens(standin, project, make_run):
    standin.fault = lambda request: "max_tokens"
    stopped = run_judging(make_judge(project), make_run(outputs=1), budget_usd=1.5 * MAX_CALL_USD)
    assert (stopped.stopped_by, standin.calls) == ("run_budget", 1)


@pytest.mark.parametrize("unknown_cost_cause", ["no usage", "a time-out"])
def test_budget_is_charged_worst_case_when_cost_is_unknown(standin, project, make_run, monkeypatch, unknown_cost_cause):
    if unknown_cost_cause == "no usage":
        standin.usage = {}
    else:
        monkeypatch.setenv("EVALSITE_CALL_TIMEOUT", "0.3")
        standin.latency = 30
    stopped = run_judging(make_judge(project), make_run(outputs=30), budget_usd=3.5 * MAX_CALL_USD)
    assert stopped.stopped_by == "run_budget"
    assert get_daily_spend(project).usd == pytest.approx(3 * MAX_CALL_USD, rel=0.02)


def test_budget_is_not_exceeded_when_active_calls_become_expensive(standin, project, make_run):
    def build_answer(request):
        standin.usage = {"input_tokens": 300, "output_tokens": 10 if standin.calls <= 10 else 2000}
        return request.build_verdict()

    standin.answer = build_answer
    stopped = run_judging(make_judge(project), make_run(outputs=100), budget_usd=0.2, concurrency=64)
    assert stopped.stopped_by == "run_budget"
    assert 0.17 < stopped.cost_usd <= 0.2


def test_zero_budget_sends_no_request(standin, project, make_run):
    assert (run_judging(make_judge(project), make_run(), budget_usd=0).state, standin.calls) == ("stopped", 0)


def test_daily_budget_spans_runs_and_exempts_cached_calls(standin, project, make_run):
    Project.objects.update(daily_budget_usd="0.07")
    version = make_judge(project)
    run_judging(version, make_run(outputs=10))
    stopped = run_judging(version, make_run("more", 40))
    assert (stopped.stopped_by, standin.calls) == ("daily_budget", 15)
    assert "daily budget of 0.07 USD" in stopped.reason
    assert get_daily_spend(project).usd == pytest.approx(15 * CALL_USD)
    Project.objects.update(daily_budget_usd=0)
    assert run_judging(version, make_run("copy", 10)).state == "done"
    assert run_judging(make_judge(project, model="demo"), make_run("free")).state == "done"


def test_cancelled_active_calls_are_charged_worst_case(standin, project, make_run, monkeypatch):
    monkeypatch.setattr("model_calls.jobs.runner.SHUTDOWN_TIMEOUT_SECONDS", 0)
    standin.latency = 2
    judge_run = start_judging(make_judge(project), make_run(outputs=3))
    job = run_job_to_completion(judge_run.job, should_stop=lambda: standin.calls == 3)
    wait_until(lambda: not standin.in_flight)
    assert (job.pending, job.spent_usd) == (3, 0)
    assert job.cost_usd == get_daily_spend(project).usd == pytest.approx(3 * MAX_CALL_USD, rel=0.1)


def test_daily_limit_caps_unpriced_call_count(standin, project, make_run):
    Project.objects.update(daily_unpriced_calls=7)
    stopped = run_judging(make_judge(project, model="openai:mine"), make_run(outputs=30))
    assert (stopped.state, stopped.scored, standin.calls) == ("stopped", 7, 7)
