"""The upload page's Store button, while editing a field triggers a preview."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

UPLOAD = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"input,output\nq,a\nr,b\n"}


@pytest.fixture
def page(page_as, access):
    page = page_as(access)
    page.goto("/p/default/upload/")
    page.set_input_files("#file", UPLOAD)
    expect(page.locator("#store")).to_be_visible()
    page.locator("#name").press_sequentially("named-run")
    return page


@pytest.mark.parametrize("press_duration_ms", [0, 500])
def test_first_click_after_typing_a_name_stores_the_run(page, project, press_duration_ms):
    page.locator("#store").click(delay=press_duration_ms)
    page.wait_for_url("**/runs/**", timeout=10_000)
    assert project.runs.get().name == "named-run"


def test_store_during_a_preview_is_sent_after_it(page, project):
    page.evaluate("document.activeElement.blur(); document.getElementById('store').click()")
    page.wait_for_url("**/runs/**", timeout=10_000)
    assert project.runs.get().name == "named-run"
