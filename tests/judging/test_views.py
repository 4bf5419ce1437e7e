import pytest
from playwright.sync_api import expect

from cases.models import JudgeScoreExposure
from evalcore.rubric_spec import RubricSpec
from judging.models import JudgeRun, JudgeVersion, Judgment
from model_calls.jobs.execution import run_job
from rubrics.services import store_rubric
from tests.judging.support import CORRECT, SONNET, build_rubric, get_output_number, make_judge, run_judging
from tests.support.browser import find_accessibility_violations

PAGES = "/p/default/judges"


def test_judge_form_adds_no_version_when_unchanged_and_keeps_invalid_input(web, project):
    version = make_judge(project, prompt="One.\nTwo.")
    form = {"rubric": "correct", "model": SONNET, "prompt": "One.\r\nTwo.", "repeats": 1, "use_reference": "on"}
    url = f"{PAGES}/versions/{version.pk}/edit/"
    assert web.post(url, form).status_code == 302
    rejected = web.post(url, form | {"model": "sonnet", "guidance": "Keep this."})
    assert (rejected.status_code, "Keep this." in rejected.text, JudgeVersion.objects.count()) == (400, True, 1)
    web.post(url, form | {"model": f"demo, {SONNET}"})
    assert project.judges.get(name="strict").current.is_panel


def test_judgment_page_escapes_text_and_records_exposure(standin, web, project, make_run):
    standin.answer = lambda request: {"correct": {"reason": "<i>why</i>", "level": "pass"}}
    run_judging(make_judge(project), make_run(outputs=[{"case_id": "c", "input": "Q", "output": "<b>bold</b>"}]))
    html = web.get(f"{PAGES}/judgments/{Judgment.objects.get().pk}/").text
    assert "&lt;b&gt;bold" in html
    assert "<b>bold" not in html
    assert "<i>why" not in html
    assert JudgeScoreExposure.objects.count() == 1


@pytest.mark.browser
def test_judge_pages_create_estimate_run_and_retry_in_browser(standin, page_as, access, make_run):
    make_run("big", 9)
    make_run("small", 4)
    store_rubric(access.project, RubricSpec.parse(build_rubric(CORRECT)))
    standin.fault = lambda request: "refusal" if get_output_number(request) == 0 else None
    page = page_as(access)
    page.goto(f"{PAGES}/")
    page.get_by_role("link", name="New judge").click()
    page.get_by_label("Name").fill("strict")
    page.get_by_label("Model", exact=True).fill(SONNET)
    assert find_accessibility_violations(page) == []
    page.get_by_role("button", name="Save the judge").click()
    page.get_by_role("link", name="Judge a run").click()
    expect(page.locator("#estimate")).to_contain_text("4 calls for 4 items")
    page.get_by_label("Run", exact=True).select_option("big")
    expect(page.locator("#estimate")).to_contain_text("9 calls for 9 items", timeout=30_000)
    page.get_by_role("button", name="Start judging").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("progressbar")).to_have_attribute("max", "9")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()

    run_job(JudgeRun.objects.get().job_id)
    expect(page.locator("#progress")).to_contain_text("8 of 9 judgments scored, 1 error", timeout=30_000)
    assert find_accessibility_violations(page) == []
    page.get_by_role("link", name="See one").click()
    expect(page.locator("main")).to_contain_text("the model declined to answer")
    page.go_back()
    standin.fault = lambda request: None
    page.get_by_role("button", name="Retry the errors").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    run_job(JudgeRun.objects.get().job_id)
    expect(page.locator("#progress")).to_contain_text("9 of 9 judgments scored", timeout=30_000)
