import pytest

from judging.lifecycle import start_judging
from tests.judging.support import (
    MAX_CALL_USD,
    count_states,
    finish_judge_run,
    get_output_number,
    make_judge,
    run_judging,
)


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setenv("EVALSITE_CALL_TIMEOUT", "0.6")


@pytest.mark.parametrize(("output_count", "expected_call_count"), [(3, 3), (100, 16)])
def test_hanging_provider_stops_run_after_first_timeouts(
    standin, project, make_run, short_timeout, output_count, expected_call_count
):
    standin.fault = lambda request: "hang"
    progress = run_judging(make_judge(project), make_run(outputs=output_count))
    assert (progress.stopped_by, progress.pending) == ("provider", output_count)
    assert "no reply within 0.6 s" in progress.reason
    assert progress.cost_usd == pytest.approx(expected_call_count * MAX_CALL_USD, rel=0.02)
    assert progress.unconfirmed_usd == pytest.approx(progress.cost_usd, abs=1e-6)
    assert "of it for calls with no response" in progress.format_summary()


def test_provider_that_starts_hanging_stops_run_after_two_rounds(standin, project, make_run, short_timeout):
    standin.fault = lambda request: "hang" if standin.calls > 10 else None
    progress = run_judging(make_judge(project), make_run(outputs=100), concurrency=4)
    assert (progress.stopped_by, progress.errors) == ("provider", 0)
    assert standin.calls <= 10 + 2 * 4


def test_timed_out_calls_of_unknown_price_are_not_free(standin, project, make_run, short_timeout):
    standin.fault = lambda request: "hang"
    assert run_judging(make_judge(project, model="openai:local"), make_run(outputs=3)).cost_usd is None


def test_hanging_command_stops_run_after_first_timeouts(project, make_run, short_timeout):
    progress = finish_judge_run(start_judging(make_judge(project, model="exec"), make_run(outputs=20)), "sleep 30")
    assert (progress.stopped_by, progress.pending) == ("provider", 16)


def test_inputs_that_always_hang_do_not_stop_run(standin, project, make_run, short_timeout):
    standin.fault = lambda request: "hang" if get_output_number(request) < 4 else None
    assert run_judging(make_judge(project), make_run(outputs=12)).state == "done"
    assert count_states() == {"scored": 8, "timed_out": 4}
