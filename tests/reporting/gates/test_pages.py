import re

import pytest

from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import JudgeVersion
from reporting.models import GateResult
from reporting.runs.services import delete_run
from tests.support.browser import find_accessibility_violations
from tests.support.judged_runs import build_cases, build_outputs, create_judged_run
from tests.support.members import make_web_client

GATES = "/p/default/gates/"


def test_form_preserves_invalid_input_and_rejects_viewers(make_run, web, member):
    make_run("new", build_outputs(4), build_cases(4))
    form = {"run": "new", "max_regressions": 7, "on_inconclusive": "block"}
    response = web.post(GATES + "new/", form)

    assert (response.status_code, b"needs a baseline" in response.content, b'value="7"' in response.content) == (
        400,
        True,
        True,
    )
    assert "at least one rule" in web.post(GATES + "new/", form | {"max_regressions": ""}).text
    assert make_web_client(member("viewer")).post(GATES + "new/", form).status_code == 403


def test_reapplying_a_gate_uses_new_labels_and_keeps_the_old_result(access, web, gate):
    create_judged_run(access, "new", size=200)
    first = gate("new", {"soft": [{"criterion": "correct", "judge": "strict", "min_score": 0.6}]}).report
    rows = [
        {"output_id": f"c{n}", "criterion": "correct", "rater": "a", "score": "pass" if n < 160 else "fail"}
        for n in range(200)
    ]
    import_file(access, FileImport(kind="labels", run="new", file=rows))

    assert b"The gate passed" in web.post(f"{GATES}{first['id']}/", follow=True).content
    assert list(GateResult.objects.order_by("id").values_list("outcome", flat=True)) == ["inconclusive", "pass"]


def test_form_reads_the_pass_rate_as_a_share(make_run, web):
    make_run("new", build_outputs(4, broken=[0]), build_cases(4))
    form = {"run": "new", "on_inconclusive": "block"}

    assert "The gate failed" in web.post(GATES + "new/", form | {"min_pass_rate": 0.95}, follow=True).text
    assert "for 95%, enter 0.95" in web.post(GATES + "new/", form | {"min_pass_rate": 95}).text


def test_form_opened_from_a_verdict_gates_that_judge_version(access, web):
    create_judged_run(access, "old", size=100, labels=100)
    version, criterion = JudgeVersion.objects.get(), access.project.criteria.get()
    url = f"{GATES}new/?version_id={version.pk}"
    web.post(url, {"run": "old", "on_inconclusive": "block", f"min_kappa-{version.judge_id}-{criterion.pk}": 0.6})

    assert "by strict v1" in web.get(url).text
    assert GateResult.objects.get().policy["soft"][0]["judge_version"] == 1


def test_result_page_has_no_dead_link_when_the_baseline_is_deleted(access, make_run, web, gate):
    baseline = make_run("old", build_outputs(30), build_cases(30))
    make_run("new", build_outputs(30, broken=range(25)), build_cases(30))
    url = f"{GATES}{gate('new', 'hard: {max_regressions: 0}', '--baseline', 'old').report['id']}/"
    delete_run(access, baseline, "old")
    links = set(re.findall(r'href="([^"#]*)"', web.get(url).text.partition("<main")[2]))

    assert {link: status for link in links if (status := web.get(link).status_code) != 200} == {}
    assert web.post(url).status_code == 409


@pytest.mark.browser
def test_form_builds_and_applies_a_policy(page_as, access):
    create_judged_run(access, "old", labels=150)
    create_judged_run(access, "new", quality=0.6, judged=398)
    page = page_as(access)
    page.goto(GATES)
    page.get_by_role("link", name="Try a policy here").click()
    page.get_by_label("Baseline").select_option("old")
    page.get_by_label("Most regressions allowed").fill("0")
    page.get_by_label("Largest drop for correct by strict").fill("0.05")
    assert find_accessibility_violations(page) == []
    page.get_by_role("button", name="Apply the gate").click()

    assert page.get_by_role("heading", name="The gate failed").is_visible()
    assert page.locator(".badge.bad").count() == 2
    assert find_accessibility_violations(page) == []
    page.get_by_role("link", name="c398").click()
    assert page.get_by_text("Question 398").is_visible()
