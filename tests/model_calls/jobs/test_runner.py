"""One runner under database errors, handler errors and cancellation."""

from collections import Counter

from django.db import OperationalError

from judging import job_handler
from judging.lifecycle import cancel_judging, resume_judging, start_judging
from judging.selectors import describe_judge_run
from model_calls.jobs.execution import run_job, run_job_to_completion
from model_calls.jobs.heartbeat import NO_WORKER_MESSAGE, record_heartbeat
from model_calls.models import Lease
from tests.judging.support import count_states, finish_judge_run, make_judge, run_judging, wait_until


def test_runner_keeps_responses_when_transaction_fails(transactional_db, standin, project, make_run, monkeypatch):
    original, attempt_counts = job_handler.store_judgment_records, Counter()

    def fail_twice(*arguments):
        original(*arguments)
        attempt_counts["store"] += 1
        if attempt_counts["store"] <= 2:
            raise OperationalError("the connection is closed")

    monkeypatch.setattr(job_handler, "store_judgment_records", fail_twice)
    progress = run_judging(make_judge(project), make_run(outputs=20))
    assert (count_states(), standin.calls, progress.input_tokens) == ({"scored": 20}, 20, 20_000)


def test_dispatcher_sends_at_most_twice_concurrency_when_database_blocks(standin, project, make_run, monkeypatch):
    original, observed_call_counts = job_handler.store_judgment_records, []

    def store_slowly(*arguments):
        if not observed_call_counts:
            wait_until(lambda: standin.calls >= 16 and not standin.in_flight)
            observed_call_counts.append(standin.calls)
        original(*arguments)

    standin.latency = 0.2
    monkeypatch.setattr(job_handler, "store_judgment_records", store_slowly)
    assert (run_judging(make_judge(project), make_run(outputs=24), concurrency=8).scored, observed_call_counts) == (
        24,
        [16],
    )


def test_runner_keeps_claimed_calls_when_database_fails_during_preparation(
    transactional_db, standin, project, make_run, monkeypatch
):
    original, errors = job_handler.load_judge_inputs, [OperationalError("the connection is closed")]

    def fail_once(*arguments):
        if errors:
            raise errors.pop()
        return original(*arguments)

    monkeypatch.setattr(job_handler, "load_judge_inputs", fail_once)
    run_job(start_judging(make_judge(project), make_run()).job_id)
    assert count_states() == {"scored": 5}


def test_cancelled_job_stores_active_calls_and_resumes(standin, project, make_run):
    standin.latency = 0.05
    judge_run = start_judging(make_judge(project), make_run(outputs=100), concurrency=4)
    run_job_to_completion(judge_run.job, should_stop=lambda: standin.calls and cancel_judging(judge_run))
    cancelled = finish_judge_run(judge_run)
    assert (cancelled.state, cancelled.scored) == ("cancelled", standin.calls)
    assert cancelled.pending > 0
    resume_judging(judge_run, concurrency=64)
    assert (finish_judge_run(judge_run).scored, standin.calls) == (100, 100)


def test_run_job_stops_job_when_handler_raises(standin, project, make_run, monkeypatch):
    monkeypatch.setattr(job_handler, "load_judge_inputs", lambda *arguments: 1 / 0)
    progress = run_judging(make_judge(project), make_run())
    assert (progress.state, progress.pending, Lease.objects.count()) == ("stopped", 5, 0)
    assert "ZeroDivisionError" in progress.reason


def test_run_job_skips_job_when_provider_is_not_configured(project, make_run):
    judge_run = start_judging(make_judge(project), make_run())
    run_job(judge_run.job_id)
    assert describe_judge_run(judge_run).reason == NO_WORKER_MESSAGE
    record_heartbeat("keyless", ["demo"])
    assert "ANTHROPIC_API_KEY" in describe_judge_run(judge_run).reason
    record_heartbeat("keyed", ["demo", "anthropic"])
    assert (describe_judge_run(judge_run).reason, describe_judge_run(judge_run).pending) == ("", 5)
