"""Drift checks, through the real SDK and a loopback stand-in."""

from datetime import timedelta

import pytest
from django.conf import settings
from django.db.models import F

from calibration.drift import services
from calibration.drift.services import run_drift_monitors
from calibration.models import DriftMonitor
from judging.lifecycle import start_judging
from judging.models import JudgeRun
from model_calls.models import Call
from reporting.runs.services import delete_run
from tests.calibration.monitored_judge import MODEL, MonitoredJudge, build_correct_verdict

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def monitored(access, api, standin):
    standin.answer = build_correct_verdict
    return MonitoredJudge(access, api, model=f"anthropic:{MODEL}")


def test_check_withdraws_verdict_on_kappa_drop_and_restores_on_recovery(monitored, standin, web):
    assert monitored.run_drift_check()["checks"][0]["change"]["value"] == 0
    assert standin.calls == 120 and monitored.get_verdict().verdict == "trusted"
    standin.answer = lambda request: request.build_verdict("pass")
    history = monitored.run_drift_check()
    assert [check["dropped"] for check in history["checks"]] == [False, True]
    withdrawn = monitored.get_verdict()
    assert (withdrawn.verdict, withdrawn.kappa.value) == ("not_enough_evidence", 1)
    assert "verdict withdrawn" in web.get(monitored.page_url).text
    assert "dropped" in web.get(monitored.page_url + "drift/").text
    assert "| dropped |" in web.get(monitored.page_url + "report/?format=markdown").text
    standin.answer = build_correct_verdict
    assert monitored.run_drift_check()["withdrawn"] == "" and monitored.get_verdict().verdict == "trusted"


def test_check_withdraws_the_verdict_when_the_judge_refuses_every_item(monitored, standin):
    standin.answer = lambda request: "I cannot help with that."
    assert "no score for 60 of 60 items" in monitored.run_drift_check()["withdrawn"]
    assert monitored.get_verdict().verdict == "not_enough_evidence"
    standin.answer = build_correct_verdict
    assert monitored.run_drift_check()["withdrawn"] == "" and monitored.get_verdict().verdict == "trusted"


def test_check_keeps_the_verdict_when_one_item_fails(monitored, standin):
    standin.answer = lambda request: "No." if request.sections["output"] == "pass 0" else build_correct_verdict(request)
    history = monitored.run_drift_check()
    assert (history["checks"][0]["errors"], history["withdrawn"]) == (1, "")


def test_check_restores_verdict_when_kappa_recovers_on_small_item_set(monitored, standin, monkeypatch):
    monkeypatch.setattr(services, "MAX_CHECK_ITEMS", 25)
    monitored.run_drift_check()
    standin.answer = lambda request: request.build_verdict("pass")
    assert monitored.run_drift_check()["withdrawn"]
    standin.answer = build_correct_verdict
    assert monitored.run_drift_check()["withdrawn"] == "" and monitored.get_verdict().verdict == "trusted"


def test_check_reports_no_drop_when_one_score_changes(monitored, standin):
    standin.answer = lambda request: (
        request.build_verdict("fail") if request.sections["output"] == "pass 0" else build_correct_verdict(request)
    )
    [check] = monitored.run_drift_check()["checks"]
    assert check["change"]["value"] < 0 and not check["dropped"]


def test_check_withdraws_verdict_when_reported_model_changes(monitored, standin):
    standin.reported_model = "claude-next"
    assert f"claude-next, where it reported {MODEL}" in monitored.run_drift_check()["withdrawn"]
    assert monitored.get_verdict().verdict == "not_enough_evidence"
    monitored.run_drift_check()
    assert monitored.get_verdict().verdict == "trusted"


def test_ordinary_run_withdraws_verdict_when_reported_model_changes(monitored, standin, make_run):
    standin.reported_model, standin.answer = "claude-next", lambda request: request.build_verdict()
    start_judging(monitored.version, make_run("later"))
    monitored.finish_jobs()
    assert monitored.get_verdict().withdrawn


def test_check_covers_all_panel_members(access, api, standin):
    standin.answer = build_correct_verdict
    panel = MonitoredJudge(access, api, panel=[f"anthropic:{MODEL}", "anthropic:claude-haiku-5-5"])
    [check] = panel.run_drift_check()["checks"]
    assert check["kappa"]["value"] == 1 and panel.get_verdict().verdict == "trusted"
    standin.reported_model = "claude-next"
    assert panel.run_drift_check()["withdrawn"]


def test_schedule_starts_check_when_due(monitored, web):
    assert "calibration.drift.services.run_drift_monitors" in settings.PERIODIC_TASKS
    web.post(monitored.page_url + "drift/", {"every_days": 7})
    checks = JudgeRun.objects.filter(purpose="drift")
    run_drift_monitors()
    assert monitored.api.post(monitored.api_url + "drift/").status_code == 409
    monitored.finish_jobs()
    run_drift_monitors()
    assert checks.get().drift_results.exists()
    DriftMonitor.objects.update(started_at=F("started_at") - timedelta(days=8))
    run_drift_monitors()
    assert checks.count() == 2
    assert monitored.api.put(monitored.api_url + "drift/", {"every_days": None}).status_code == 204
    assert DriftMonitor.objects.get().every_days is None


def test_leaderboard_includes_cost_and_latency(monitored):
    usage = monitored.api.get("/api/v1/projects/default/agreement/").json()["criteria"][0]["judges"][0]["usage"]
    assert usage["calls"] == 60 and usage["mean_latency_ms"] is not None
    assert usage["cost_per_1000_usd"] == pytest.approx(1000 * (1000 * 2 + 100 * 10) / 1e6)


def test_delete_run_erases_request_text_of_drift_calls(access, monitored):
    monitored.run_drift_check()
    assert Call.objects.filter(job__judge_run__run=None, request__isnull=False).exists()
    delete_run(access, monitored.scored_dataset.run, "run")
    assert not Call.objects.filter(request__isnull=False).exists()
