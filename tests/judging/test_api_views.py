from itertools import product

import pytest

from cases.models import JudgeScoreExposure
from judging.models import JudgeRun, Judgment
from model_calls.models import Call, Job
from tests.judging.support import CORRECT, SONNET, build_rubric, finish_judge_run, make_judge, run_judging
from tests.support.members import make_api_client

API = "/api/v1/projects/default"


def post_judge(api, **spec):
    judge_file = {"name": "strict", "rubric": build_rubric(CORRECT), "model": SONNET} | spec
    return api.post(f"{API}/judges/", {"judge": judge_file}).json()


def test_create_judge_adds_version_only_when_content_changes(api):
    first, again, edited = (post_judge(api), post_judge(api, rubric="correct"), post_judge(api, prompt="Be kind."))
    assert (first["id"], edited["number"], edited["current"]) == (again["id"], 2, True)
    assert edited["instructions"]["single"].startswith("Be kind.")
    assert api.post(f"{API}/judge-versions/{first['id']}/use/").json()["current"]
    [listed] = api.get(f"{API}/judges/").json()["results"]
    assert (listed["current_version_id"], listed["version_ids"]) == (first["id"], [first["id"], edited["id"]])


def test_create_judge_keeps_current_version_when_token_is_ci(api, access):
    post_judge(api)
    assert not post_judge(make_api_client(access, "ci"), prompt="From a pull request.")["current"]


def test_judge_run_api_starts_cancels_resumes_and_returns_judgments(standin, api, make_run):
    make_run("r", 3)
    post_judge(api)
    started = api.post(f"{API}/judge-runs/", {"run": "r", "judge": "strict"})
    url = started.json()["status_url"]
    assert (started.status_code, started.json()["pending"]) == (202, 3)
    assert api.post(f"{API}/judge-runs/", {"run": "r", "judge": "strict"}).json()["status_url"] == url
    assert api.post(f"{url}cancel/").json()["state"] == "cancelled"
    assert api.post(f"{url}resume/", {"concurrency": 2}).json()["state"] == "running"
    finish_judge_run(JudgeRun.objects.get())
    assert api.get(url).json()["scored"] == 3

    judgment = Judgment.objects.get(item__key="c1")
    detail = api.get(f"{API}/judgments/{judgment.pk}/").json()
    assert (detail["level"], detail["call"]["input_tokens"]) == ("pass", 1000)
    assert detail["call"]["request"] in [request.body for request in standin.requests]
    assert JudgeScoreExposure.objects.get().item_id == judgment.item_id
    assert len(api.get(f"{API}/judgments/").json()["results"]) == JudgeScoreExposure.objects.count() == 3


def test_list_judgments_paginates_within_run_and_version(api, project, make_run, outsider):
    runs = [make_run(name, 3) for name in "abc"]
    versions = [make_judge(project, model="demo", repeats=repeats) for repeats in (1, 3)]
    for version, run in product(versions, runs):
        run_judging(version, run)
    run_judging(make_judge(outsider.project, model="demo"), make_run(access=outsider))
    listed, url = [], f"{API}/judgments/?run_id={runs[1].pk}&version_id={versions[1].pk}&limit=2"
    while url:
        page = api.get(url).json()
        listed, url = listed + [row["id"] for row in page["results"]], page["next"]
    assert sorted(listed) == sorted(versions[1].judgments.filter(item__run=runs[1]).values_list("pk", flat=True))
    assert len(api.get(f"{API}/judgments/").json()["results"]) == 36


def test_start_judge_run_rejects_exec_model(api, make_run):
    make_run("r")
    post_judge(api, model="exec")
    assert api.post(f"{API}/judge-runs/", {"run": "r", "judge": "strict"}).status_code == 400
    assert not Job.objects.exists()


@pytest.mark.parametrize("foreign", ["version", "item"])
def test_start_judge_run_rejects_ids_from_another_project(api, project, outsider, make_run, foreign):
    make_run("r")
    version = make_judge(outsider.project if foreign == "version" else project)
    items = {"item_ids": [make_run("r", access=outsider).items.first().pk]} if foreign == "item" else {}
    response = api.post(f"{API}/judge-runs/", {"run": "r", "version_id": version.pk} | items)
    assert (response.status_code, Job.objects.count()) == (404 if foreign == "version" else 400, 0)


def test_judgment_api_hides_unopened_holdout(api, project, make_run):
    run = make_run("r", [{"case_id": "c", "output": "A"}], cases=[{"id": "c", "input": "Q", "split": "holdout"}])
    run_judging(make_judge(project, model="demo"), run)
    assert api.get(f"{API}/judgments/{Judgment.objects.get().pk}/").status_code == 403
    assert api.get(f"{API}/judgments/").json()["results"] == []


def test_delete_judge_removes_calls_but_rejects_panel_member(standin, api, project, make_run):
    panel = make_judge(project, panel=["demo", SONNET])
    run_judging(panel, make_run())
    members = [member.judge_id for member in panel.members.all()]
    assert api.delete(f"{API}/judges/{members[0]}/").status_code == 409
    for judge_id in (panel.judge_id, *members):
        assert api.delete(f"{API}/judges/{judge_id}/").status_code == 204
    assert (Judgment.objects.count(), Call.objects.count(), Job.objects.count()) == (0, 0, 0)
