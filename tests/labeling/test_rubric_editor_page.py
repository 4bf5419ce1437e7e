"""The rubric editor, queue and ruling pages in Chromium."""

import pytest
from playwright.sync_api import expect

from labeling.models import Queue, Ruling
from tests.labeling.support import RaterClient
from tests.support.browser import find_accessibility_violations

pytestmark = pytest.mark.browser


def test_browser_flow_covers_rubric_queue_ruling_and_edit(page_as, access, member, make_run):
    make_run(outputs=3)
    page = page_as(access)
    page.goto("/p/default/rubrics/")
    page.get_by_role("link", name="New rubric").click()
    page.get_by_label("Name", exact=True).fill("house-style")
    page.get_by_label("Short name").fill("polite")
    page.get_by_label("Question").fill("Is it polite?")
    page.get_by_label("Scale").select_option("binary")
    expect(page.get_by_label("Name of level 2")).to_have_value("pass")
    page.get_by_label("Description of level 1").fill("It is curt.")
    expect(page.locator("#preview .current")).to_contain_text("Fail It is curt.")
    page.get_by_role("button", name="Add a criterion").click()
    expect(page.get_by_label("Short name")).to_have_count(2)
    assert not find_accessibility_violations(page)
    page.get_by_role("button", name="Remove", exact=True).last.click()
    expect(page.get_by_label("Short name")).to_have_count(1)
    page.get_by_role("button", name="Save").click()

    page.get_by_role("link", name="Label with it").click()
    page.get_by_label("Raters for each").fill("2")
    page.get_by_role("button", name="Create the queue").click()
    expect(page.get_by_role("link", name="Invite raters")).to_be_visible()
    for level in ("pass", "fail"):
        RaterClient(member("rater"), Queue.objects.get()).label_all(lambda text, level=level: level)
    page.reload()
    expect(page.get_by_text("3 of 3 items finished")).to_be_visible()
    assert not find_accessibility_violations(page)

    page.get_by_role("link", name="Disputes").click()
    page.get_by_role("link", name="Work through all 3").click()
    page.wait_for_url("**/rulings/**")
    page.keyboard.type("nCurt, on balance\n1")
    expect(page.get_by_text("The ruling is saved. 2 left.")).to_be_visible()
    assert list(Ruling.objects.values_list("score", "note")) == [(0, "Curt, on balance")]

    page.goto(f"/p/default/rubrics/{access.project.rubrics.get().pk}/edit/")
    page.get_by_label("Question").fill("Is it courteous?")
    expect(page.locator("#preview")).to_contain_text("leaves 6 labels behind")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Save anyway").click()
    expect(page.get_by_text("Version 2 is now the current one.")).to_be_visible()


def open_rubric_draft(page):
    page.goto("/p/default/rubrics/new/")
    page.get_by_label("Name", exact=True).fill("house-style")
    page.get_by_label("Short name").fill("polite")
    page.get_by_label("Question").fill("Is it polite?")
    return page


def test_editor_is_not_submitted_by_enter(page_as, access):
    page = open_rubric_draft(page_as(access))
    page.evaluate("addEventListener('submit', () => (sessionStorage.submitted = 'yes'))")
    page.get_by_label("Short name").press("Enter")
    assert page.evaluate("sessionStorage.submitted") is None
    assert not access.project.rubrics.exists()


def test_editor_warns_on_leaving_and_restores_an_unsaved_draft(page_as, access):
    page, dialog_types = open_rubric_draft(page_as(access)), []
    page.on("dialog", lambda dialog: dialog_types.append(dialog.type) or dialog.accept())
    page.get_by_role("button", name="Add a criterion").click()
    page.get_by_label("Short name").nth(1).fill("brief")
    page.get_by_label("Question").nth(1).fill("Is it brief?\nCount the words.")
    page.get_by_role("link", name="Runs").click()
    page.wait_for_url("**/runs/")
    assert dialog_types == ["beforeunload"]

    page.goto("/p/default/rubrics/new/")
    page.get_by_role("button", name="Restore the draft").click()
    expect(page.get_by_label("Question").nth(1)).to_have_value("Is it brief?\nCount the words.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Version 1 is now the current one.")).to_be_visible()
    page.goto("/p/default/rubrics/new/")
    expect(page.locator("#stored-draft")).to_be_hidden()
    assert dialog_types == ["beforeunload"]
