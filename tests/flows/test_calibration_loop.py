"""The main job, through the installed command, a real server and its Celery worker."""

import csv
import json
import re
from urllib.parse import urljoin

import httpx2
import pytest

pytestmark = pytest.mark.process


def read_sign_in_link(server):
    return re.search(r"http://\S+/signin/\S+", server.stdout.readline())[0]


def assert_success(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def build_replay_handler(directory, judge):
    """Answer each request with the verdict that this judge once gave on the same output."""
    with (directory / "judges.csv").open(encoding="utf-8") as file:
        verdicts = {row["output_id"]: row["score"] for row in csv.DictReader(file) if row["judge"] == judge}
    rows = map(json.loads, (directory / "outputs.jsonl").read_text(encoding="utf-8").splitlines())
    recorded = {(row["input"], row["output"]): verdicts.get(row["output_id"]) for row in rows}

    def build_answer(request):
        verdict = recorded[request.sections["input"], request.sections["output"]]
        return request.build_verdict(verdict) if verdict else "It is hard to say."

    return build_answer


def test_recorded_gpt4_verdicts_on_nq301_give_the_known_kappa(installed, standin, reference, tmp_path):
    data = reference / "data" / "nq301"
    standin.answer = build_replay_handler(data, "gpt-4")
    judge_file = tmp_path / "judge.json"
    judge_file.write_text(
        json.dumps({"name": "replayed", "rubric": str(data / "rubric.yaml"), "model": "anthropic:claude-sonnet-5-6"})
    )
    token = assert_success(installed("token", "create", "--role", "editor")).strip()
    link = read_sign_in_link(installed.start("serve", "--port", 0, **standin.env))
    # Only the server knows the provider, so its worker must be what does the judging.
    remote = {"EVALSITE_URL": urljoin(link, "/"), "EVALSITE_TOKEN": token}

    assert_success(installed("push", "--run", "nq", "--outputs", data / "outputs.jsonl", **remote))
    assert_success(
        installed("import", "labels", data / "human.csv", "--run", "nq", "--rubric", data / "rubric.yaml", **remote)
    )
    judged = json.loads(
        assert_success(installed("judge", "--run", "nq", "--judge", judge_file, "--wait", "--json", **remote))
    )
    report = json.loads(assert_success(installed("report", "--run", "nq", "--json", **remote)))
    with httpx2.Client(base_url=remote["EVALSITE_URL"], follow_redirects=True, timeout=60) as web:
        served = web.get("/api/v1/projects/default/agreement/", headers={"Authorization": f"Bearer {token}"}).json()
        web.get(link)
        overview = web.get("/p/default/agreement/").text
        page = web.get(re.search(r'href="(/p/default/agreement/judges/\d+/[^"]*)"', overview)[1]).text

    assert (judged["scored"], judged["errors"], judged["pending"]) == (1487, 3, 0)
    for agreement in (report["agreement"], served):
        (judge,) = agreement["criteria"][0]["judges"]
        assert (round(judge["cohen_kappa"]["value"], 4), judge["items"], judge["errors"]) == (0.6951, 1487, 3)
    for shown in (page, assert_success(installed("report", "--run", "nq", **remote))):
        assert all(words in shown for words in ("0.6951", "1,487 items", "3 judge errors"))


@pytest.mark.browser
def test_demo_counts_ten_labels_after_sign_in(installed, new_page):
    from playwright.sync_api import expect

    link = read_sign_in_link(installed.start("demo", "--port", 0, "--no-browser"))
    page = new_page()
    page.goto(link)
    expect(page.get_by_text("40 items are waiting")).to_be_visible()

    page.get_by_role("link", name="Start labelling").click()
    for done in range(10):
        expect(page.get_by_text(f"{done + 1} of 40", exact=True)).to_be_visible()
        page.keyboard.type("4352")
    expect(page.get_by_text("All saved")).to_be_visible()

    page.goto(urljoin(link, "/p/demo/agreement/"))
    counts = page.locator(".rater-counts")
    expect(counts).to_have_count(4)
    for criterion in counts.all():
        expect(criterion).to_contain_text("owner 10")
        expect(criterion).to_contain_text("simulated-rater-1 120 simulated")
    assert httpx2.get(link).status_code == 403
