from datetime import timedelta

import pytest
from django.db.models import F

from evalcore.errors import ConflictError, InputError
from judging.lifecycle import cancel_judging, resume_judging, start_judging
from judging.models import Judgment
from model_calls.jobs import batch_results, batch_runner, execution
from model_calls.jobs.execution import run_job
from model_calls.models import Call, ProviderBatch
from testkit.standin import RecordedRequest
from tests.judging.support import (
    CALL_USD,
    compute_budget,
    count_states,
    finish_judge_run,
    get_output_number,
    make_judge,
    run_judging,
)


@pytest.fixture(autouse=True)
def immediate_polling(monkeypatch):
    monkeypatch.setattr(execution, "POLL_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(batch_runner, "MIN_POLL_INTERVAL", timedelta(0))
    monkeypatch.setattr(batch_runner, "MAX_POLL_INTERVAL", timedelta(0))


@pytest.fixture
def judge_run(standin, project, make_run):
    return start_judging(make_judge(project), make_run(outputs=6), use_batches=True)


def test_batches_store_unordered_results_at_half_price(standin, judge_run, monkeypatch):
    monkeypatch.setattr(batch_runner, "MAX_BATCH_REQUESTS", 4)
    standin.answer = lambda request: request.build_verdict("pass" if get_output_number(request) % 2 else "fail")
    progress = finish_judge_run(judge_run)
    assert (progress.state, progress.cost_usd) == ("done", pytest.approx(3 * CALL_USD))
    assert dict(Judgment.objects.values_list("item__key", "score")) == {f"c{n}": n % 2 for n in range(6)}
    assert [len(batch["entries"]) for batch in standin.batches] == [4, 2]
    assert not ProviderBatch.objects.exists()


def test_batch_is_not_resubmitted_when_runner_restarts(standin, judge_run):
    standin.batches_end = False
    for _ in range(3):
        run_job(judge_run.job_id)
    standin.batches_end = True
    assert (finish_judge_run(judge_run).scored, len(standin.batches)) == (6, 1)


def test_unconfirmed_batch_is_identified_among_unrelated_batches(standin, judge_run):
    standin.submit_fault, standin.batches_end = "reset", False
    run_job(judge_run.job_id)
    standin.add_batch({f"stranger-{n}": RecordedRequest(standin.requests[0].body) for n in range(6)})
    ProviderBatch.objects.update(created_at=F("created_at") - timedelta(minutes=10))
    run_job(judge_run.job_id)
    assert ProviderBatch.objects.get().remote_id == ""
    standin.batches_end = True
    assert (finish_judge_run(judge_run).scored, standin.calls) == (6, 6)


def test_unconfirmed_batch_is_resubmitted_only_after_upload_timeout(standin, judge_run):
    standin.submit_fault = "500"
    run_job(judge_run.job_id)
    run_job(judge_run.job_id)
    assert not standin.batches
    ProviderBatch.objects.update(created_at=F("created_at") - timedelta(minutes=10))
    assert (finish_judge_run(judge_run).scored, len(standin.batches)) == (6, 1)


def test_batch_results_are_stored_and_billed_once_when_collection_crashes(standin, judge_run, monkeypatch):
    monkeypatch.setattr(batch_results, "RESULT_CHUNK_SIZE", 2)
    original, stored = batch_results._store_result_chunk, []

    def store_then_exit(*arguments):
        stored.append(original(*arguments))
        if len(stored) == 2:
            raise SystemExit

    monkeypatch.setattr(batch_results, "_store_result_chunk", store_then_exit)
    with pytest.raises(SystemExit):
        finish_judge_run(judge_run)
    progress = finish_judge_run(judge_run)
    assert (count_states(), progress.cost_usd, standin.calls) == ({"scored": 6}, pytest.approx(3 * CALL_USD), 6)


def test_batch_errors_follow_retry_policy(standin, judge_run):
    first = {0: "max_tokens", 1: "500", 2: "hang"}
    always = {3: "refusal", 4: "too_long"}
    standin.fault = lambda request: (always | first if request.attempt == 1 else always).get(get_output_number(request))
    finish_judge_run(judge_run)
    assert count_states() == {"scored": 4, "refused": 1, "too_long": 1}
    assert [len(batch["entries"]) for batch in standin.batches] == [6, 4]
    truncated_call = Call.objects.get(earlier_errors__startswith="cut_off")
    assert (truncated_call.attempts, truncated_call.cost_usd) == (2, pytest.approx(CALL_USD))
    assert truncated_call.request["max_tokens"] == 2 * judge_run.version.max_tokens


def test_rejected_batch_stops_run(standin, judge_run):
    standin.submit_fault = "spend_cap"
    stopped = finish_judge_run(judge_run)
    assert (stopped.state, stopped.pending, ProviderBatch.objects.count()) == ("stopped", 6, 0)
    resume_judging(judge_run)
    assert finish_judge_run(judge_run).scored == 6


def test_cancel_judging_cancels_provider_batch(standin, judge_run):
    standin.batches_end = False
    run_job(judge_run.job_id)
    with pytest.raises(ConflictError):
        start_judging(judge_run.version, judge_run.run)
    cancel_judging(judge_run)
    run_job(judge_run.job_id)
    assert standin.batches[0]["cancelled"]
    run_job(judge_run.job_id)
    assert (finish_judge_run(judge_run).pending, ProviderBatch.objects.count()) == (6, 0)


def test_batches_respect_budget_and_use_cache(standin, project, make_run):
    version = make_judge(project)
    run_judging(version, make_run(outputs=3))
    stopped = run_judging(version, make_run("more", 40), use_batches=True, budget_usd=compute_budget(20) / 2)
    assert (stopped.state, stopped.cached, stopped.scored) == ("stopped", 3, 23)


def test_unconfirmed_batch_is_found_beyond_first_list_page(standin, judge_run):
    standin.submit_fault = "reset"
    run_job(judge_run.job_id)
    for _ in range(120):
        standin.add_batch({})
    ProviderBatch.objects.update(created_at=F("created_at") - timedelta(minutes=10))
    assert (finish_judge_run(judge_run).scored, standin.calls) == (6, 6)


def test_archived_batch_stops_run_until_resumed(standin, judge_run):
    standin.batches_end = False
    run_job(judge_run.job_id)
    standin.batches_end, standin.batches[0]["archived_at"] = True, "2027-01-01T00:00:00Z"
    assert "no longer has" in finish_judge_run(judge_run).reason
    resume_judging(judge_run)
    assert finish_judge_run(judge_run).scored == 6


def test_batch_is_split_at_byte_limit(standin, judge_run, monkeypatch):
    monkeypatch.setattr(batch_runner, "MAX_BATCH_BYTES", 4000)
    assert finish_judge_run(judge_run).scored == 6
    assert [len(batch["entries"]) for batch in standin.batches] == [2, 2, 2]


def test_batch_stops_run_when_every_request_is_rejected(standin, project, make_run, monkeypatch):
    monkeypatch.setattr(batch_results, "RESULT_CHUNK_SIZE", 20)
    standin.fault = lambda request: "400"
    stopped = run_judging(make_judge(project), make_run(outputs=45), use_batches=True)
    assert (stopped.stopped_by, stopped.pending, "effort" in stopped.reason) == ("provider", 45, True)


def test_batch_stores_errors_when_same_items_are_rejected_again(standin, project, make_run):
    version, run = make_judge(project), make_run(outputs=50)
    standin.fault = lambda request: "400" if get_output_number(request) % 2 else None
    for _ in range(2):
        progress = run_judging(version, run, use_batches=True)
        assert (progress.state, progress.errors) == ("done", 25)


def test_batch_records_rate_limit_in_earlier_errors(standin, judge_run):
    standin.fault = lambda request: "429" if request.attempt == 1 else None
    finish_judge_run(judge_run)
    assert {errors.partition(":")[0] for errors in Call.objects.values_list("earlier_errors", flat=True)} == {
        "rate_limited"
    }


def test_start_judging_rejects_batches_when_provider_is_not_anthropic(project, make_run):
    with pytest.raises(InputError, match="batches"):
        start_judging(make_judge(project, model="demo"), make_run(), use_batches=True)
