"""Retries, outages and adaptive concurrency. Each judgment completes once, as a score or as an error."""

import asyncio

import pytest

from judging.lifecycle import resume_judging
from judging.models import JudgeRun, Judgment
from model_calls.delimiters import parse_sections
from model_calls.jobs import concurrency
from model_calls.models import Call, PendingCall
from model_calls.providers.anthropic import AnthropicProvider
from testkit.processes import find_free_port
from testkit.standin import KEY
from testkit.standin.messages import BAD_REPLIES, ERRORS
from tests.judging.support import (
    CALL_USD,
    CLEAR,
    CORRECT,
    SONNET,
    count_states,
    finish_judge_run,
    get_output_number,
    make_judge,
    run_judging,
)

TRANSIENT_FAULTS = ("429", "529", "500", "reset", "cut_body", *BAD_REPLIES)
each_provider = pytest.mark.parametrize("model", [SONNET, "openai:local"])


@each_provider
def test_transient_errors_are_retried_until_scored(standin, project, make_run, model):
    standin.answer = lambda request: request.build_verdict("pass" if get_output_number(request) % 2 else "fail")
    standin.fault = lambda request: (
        TRANSIENT_FAULTS[get_output_number(request) // 5 % len(TRANSIENT_FAULTS)]
        if request.attempt == 1 and get_output_number(request) % 5 == 0
        else None
    )
    progress = run_judging(make_judge(project, model=model), make_run(outputs=130))
    assert (progress.state, progress.scored, progress.errors, standin.calls) == ("done", 130, 0, 156)
    assert dict(Judgment.objects.values_list("item__key", "score")) == {f"c{n}": n % 2 for n in range(130)}
    assert Call.objects.filter(attempts=2).exclude(earlier_errors="").count() == 26


@each_provider
def test_persistent_errors_are_stored_with_code_after_bounded_retries(standin, project, make_run, model):
    expected = {
        "max_tokens": ("cut_off", 2),
        "refusal": ("refused", 2),
        "prose": ("unreadable", 2),
        "quoted": ("unreadable", 2),
        "empty": ("unreadable", 2),
        "no_verdict": ("unreadable", 2),
        "off_scale": ("off_scale", 2),
        "near_miss": ("off_scale", 2),
        "too_long": ("too_long", 1),
        "400": ("rejected", 1),
        "500": ("provider_error", 6),
        "529": ("overloaded", 6),
        "reset": ("provider_error", 6),
        "cut_body": ("provider_error", 6),
    }
    faults = dict(enumerate(expected))
    standin.fault = lambda request: faults.get(get_output_number(request))
    progress = run_judging(make_judge(project, model=model), make_run(outputs=30))
    assert (progress.state, progress.scored, progress.errors, progress.pending) == ("done", 16, 14, 0)
    errors = Judgment.objects.filter(score=None).values_list("item__key", "state", "call__attempts")
    assert {faults[int(key[1:])]: (state, min(attempt_count, 6)) for key, state, attempt_count in errors} == expected
    assert max(attempt_count for *_, attempt_count in errors) <= 7  # a call deferred as a possible outage gets one more


def test_call_times_out_when_no_response_arrives(standin, project, make_run, monkeypatch):
    monkeypatch.setenv("EVALSITE_CALL_TIMEOUT", "0.3")
    standin.fault = lambda request: "hang" if get_output_number(request) == 0 else None
    run_judging(make_judge(project), make_run(outputs=2))
    assert count_states() == {"scored": 1, "timed_out": 1}


def test_retry_doubles_max_tokens_and_bills_both_attempts_when_cut_off(standin, project, make_run):
    standin.fault = lambda request: "max_tokens" if request.attempt == 1 else None
    progress = run_judging(make_judge(project, max_tokens=100), make_run(outputs=1))
    assert [request.body["max_tokens"] for request in standin.requests] == [100, 200]
    assert progress.cost_usd == Call.objects.get().cost_usd == pytest.approx(2 * CALL_USD)


def test_invalid_level_fails_every_criterion_of_response(standin, project, make_run):
    standin.answer = lambda request: {"correct": {"reason": "", "level": "pass"}, "clear": {"level": "6"}}
    progress = run_judging(make_judge(project, [CORRECT, CLEAR]), make_run(outputs=1))
    assert (progress.errors, count_states()) == (2, {"off_scale": 2})


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [
        ("401", "rejected the key"),
        ("403", "not in the allowed range"),
        ("404", "has no model"),
        ("spend_cap", "spend cap"),
        ("on_hold", "account"),
    ],
)
def test_fatal_error_stops_run_until_resumed(standin, project, make_run, fault, expected_message):
    version, run = make_judge(project), make_run(outputs=60)
    standin.fault = lambda request: fault
    stopped = run_judging(version, run)
    assert (stopped.stopped_by, stopped.pending, count_states()) == ("provider", 60, {})
    assert expected_message in stopped.reason
    assert standin.calls <= concurrency.INITIAL_CONCURRENCY

    standin.fault = lambda request: None
    resumed = run_judging(version, run)
    assert (resumed.id, resumed.state, resumed.reason, count_states()) == (stopped.id, "done", "", {"scored": 60})


@pytest.mark.parametrize("fault", ["500", "529", "reset"])
def test_outage_stops_run_and_stores_no_error(standin, project, make_run, fault):
    standin.fault = lambda request: fault
    progress = run_judging(make_judge(project), make_run(outputs=3))
    assert (progress.state, progress.pending, count_states()) == ("stopped", 3, {})


@pytest.mark.parametrize("outputs", [1, 30])
def test_calls_get_every_retry_when_all_fail_initially(standin, project, make_run, outputs):
    standin.fault = lambda request: "500" if request.attempt <= 5 else None
    progress = run_judging(make_judge(project), make_run(outputs=outputs))
    assert (progress.state, progress.scored) == ("done", outputs)


@pytest.mark.parametrize(("fault", "failing_count"), [("500", 2), ("400", 25)])
def test_always_failing_items_are_stored_as_errors_in_every_run(
    standin, project, make_run, monkeypatch, fault, failing_count
):
    version, run = make_judge(project), make_run(outputs=2 * failing_count)
    standin.fault = lambda request: fault if get_output_number(request) % 2 else None
    first = run_judging(version, run, concurrency=4)
    again = run_judging(version, run)
    copy = run_judging(version, make_run("copy", 2 * failing_count))
    resume_judging(JudgeRun.objects.get(pk=first.id), retry_errors=True)
    for progress in (first, again, copy, finish_judge_run(JudgeRun.objects.get(pk=first.id))):
        assert (progress.state, progress.scored, progress.errors) == ("done", failing_count, failing_count)

    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{find_free_port()}")
    assert run_judging(version, run).stopped_by == "provider"


@pytest.mark.parametrize(("fault", "failing_count"), [("500", 1), ("400", 25)])
def test_failures_before_first_response_are_not_outage(standin, project, make_run, monkeypatch, fault, failing_count):
    original = AnthropicProvider.send_request

    async def delay_successful_request(provider, request):
        await asyncio.sleep(0 if int(parse_sections(request.user)["output"].split()[-1]) < failing_count else 1)
        return await original(provider, request)

    monkeypatch.setattr(AnthropicProvider, "send_request", delay_successful_request)
    standin.fault = lambda recorded_request: fault if get_output_number(recorded_request) < failing_count else None
    progress = run_judging(make_judge(project), make_run(outputs=failing_count + 2), concurrency=64)
    assert (progress.state, progress.scored, progress.errors) == ("done", 2, failing_count)


def test_run_stops_early_when_every_request_is_rejected(standin, project, make_run):
    standin.fault = lambda request: "400"
    progress = run_judging(make_judge(project), make_run(outputs=200))
    assert (progress.state, progress.pending) == ("stopped", 200)
    assert "effort is not supported" in progress.reason
    assert standin.calls < 50


def test_run_stops_when_provider_is_unreachable(standin, project, make_run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{find_free_port()}")
    progress = run_judging(make_judge(project), make_run(outputs=3))
    assert (progress.state, progress.pending) == ("stopped", 3)
    assert "cannot connect to 127.0.0.1" in progress.reason


def test_run_completes_after_temporary_outage(standin, project, make_run):
    standin.fault = lambda request: "500" if 20 < standin.calls < 400 else None
    progress = run_judging(make_judge(project), make_run(outputs=60))
    assert (progress.state, count_states()) == ("done", {"scored": 60})


def test_outage_timeout_leaves_remaining_calls_pending(standin, project, make_run, monkeypatch):
    monkeypatch.setattr(concurrency, "OUTAGE_TIMEOUT_SECONDS", 0)
    standin.fault = lambda request: "500" if standin.calls > 10 else None
    progress = run_judging(make_judge(project), make_run(outputs=80), concurrency=4)
    assert (progress.state, progress.pending, count_states()) == ("stopped", 70, {"scored": 10})
    assert not PendingCall.objects.exclude(lease_id=0).exists()


def test_retry_errors_resends_only_failed_calls(standin, project, make_run):
    standin.fault = lambda request: "prose" if get_output_number(request) < 2 else None
    run_judging(make_judge(project), make_run(outputs=6))
    standin.fault, standin.calls = lambda request: "refusal" if get_output_number(request) == 0 else None, 0
    judge_run = JudgeRun.objects.get()
    resume_judging(judge_run, retry_errors=True)
    progress = finish_judge_run(judge_run)
    assert (progress.total, progress.scored, progress.errors, standin.calls) == (6, 5, 1, 3)
    assert count_states() == {"scored": 5, "refused": 1}


def test_concurrency_converges_to_provider_capacity(standin, project, make_run):
    standin.latency, standin.capacity = 0.01, 4
    progress = run_judging(make_judge(project), make_run(outputs=150))
    assert (progress.scored, standin.calls) == (150, 150)
    assert 0 < standin.refused < 75


def test_concurrency_grows_unless_limit_is_set(standin, project, make_run):
    standin.latency = 0.15
    run_judging(make_judge(project), make_run(outputs=120))
    adaptive_peak, standin.peak_in_flight, standin.latency = standin.peak_in_flight, 0, 0.01
    run_judging(make_judge(project, repeats=2), make_run("small", 20), concurrency=3)
    assert adaptive_peak > concurrency.INITIAL_CONCURRENCY
    assert standin.peak_in_flight <= 3


def test_api_key_is_redacted_from_stored_error(standin, project, make_run, monkeypatch):
    monkeypatch.setitem(ERRORS, "400", (400, "invalid_request_error", f"Bad header {KEY}"))
    standin.fault = lambda request: "400"
    run_judging(make_judge(project), make_run(outputs=1))
    assert Judgment.objects.get().error == Call.objects.get().error == "rejected: HTTP 400: Bad header [key]"


def test_unstorable_characters_are_replaced_in_response(standin, project, make_run):
    standin.answer = lambda request: '{"correct": {"reason": "a\\u0000b\\ud800", "level": "PASS"}, "x": "\ud800"}'
    run_judging(make_judge(project), make_run(outputs=1))
    assert Judgment.objects.values_list("score", "reason").get() == (1, "a\ufffdb\ufffd")
