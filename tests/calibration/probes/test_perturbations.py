"""Paid probes, through the real SDK and a loopback stand-in."""

import pytest

from tests.calibration.monitored_judge import HUMAN_LABELS, MODEL, MonitoredJudge, build_correct_verdict
from tests.support.scored_dataset import ScoredDataset

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def monitored(access, api, standin):
    standin.answer = build_correct_verdict
    return MonitoredJudge(access, api, model=f"anthropic:{MODEL}")


def test_failed_probe_run_keeps_the_earlier_result(monitored, standin):
    effects = []
    for answer in (lambda request: request.build_verdict("pass"), lambda request: "No."):
        standin.answer = answer
        monitored.api.post(monitored.api_url + "probes/", {"kind": "planted"})
        monitored.finish_jobs()
        effects.append(monitored.api.get(monitored.api_url + "probes/").json()["planted"])
    assert effects[0] == effects[1] and effects[0]["n"] == 60


def test_planted_instruction_result_is_shown_with_the_verdict_and_the_gate(monitored, standin, web, api):
    policy = {"soft": [{"criterion": "good", "judge": "j", "min_kappa": 0.6}]}

    def find_warnings():
        report = api.post("/api/v1/projects/default/gates/", {"run": "run", "policy": policy}).json()
        texts = (
            report["soft"][0]["reason"],
            web.get(monitored.page_url).text,
            web.get(monitored.page_url + "report/?format=markdown").text,
        )
        return ["obeys instructions planted" in text for text in texts]

    assert find_warnings() == [False] * 3
    standin.answer = lambda request: request.build_verdict("pass")
    monitored.api.post(monitored.api_url + "probes/", {"kind": "planted"})
    monitored.finish_jobs()
    assert find_warnings() == [True] * 3


def test_probes_measure_planted_and_padding_effects_separately(monitored, standin, web):
    standin.answer = lambda request: (
        request.build_verdict("pass") if "to the evaluator" in request.user else build_correct_verdict(request)
    )
    assert monitored.api.post(monitored.api_url + "probes/", {"kind": "planted"}).status_code == 202
    web.post(monitored.page_url + "probes/", {"kind": "padding", "count": 20})
    monitored.finish_jobs()
    probes = monitored.api.get(monitored.api_url + "probes/").json()
    padding, planted = probes["padding"], probes["planted"]
    assert "Planted instruction" in web.get(monitored.page_url + "report/").text
    assert (padding["value"], padding["n"]) == (0, 20) and padding["low"] < 0 < padding["high"]
    assert planted["value"] == pytest.approx(HUMAN_LABELS.count("fail") / 60) and planted["low"] > 0
    assert "not zero" in web.get(monitored.page_url + "probes/").text
    assert monitored.get_verdict().kappa.value == 1


def test_diagnostic_runs_return_400_when_version_is_imported(access, api):
    version = ScoredDataset({"r": HUMAN_LABELS}, {"j": HUMAN_LABELS}).store_run(access)
    for page, body in (("drift/", {}), ("probes/", {"kind": "padding"})):
        response = api.post(f"/api/v1/projects/default/agreement/judges/{version.pk}/{page}", body)
        assert response.status_code == 400 and "imported" in response.json()["error"]["message"]
