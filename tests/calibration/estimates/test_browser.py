import pytest

from tests.calibration.estimates.support import store_sampled_run
from tests.support.browser import find_accessibility_violations


@pytest.mark.browser
def test_estimates_page_leads_to_escalation_score_map_and_plan(page_as, access):
    run, _ = store_sampled_run(access, labels=150)
    page = page_as(access, viewport={"width": 360, "height": 800})

    def submit_linked_form(link, button, fields):
        page.goto(f"/p/default/runs/{run.pk}/estimates/")
        page.get_by_role("link", name=link).click()
        for label, value in fields.items():
            page.get_by_label(label).fill(value)
        page.get_by_role("button", name=button).click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert find_accessibility_violations(page) == []
        return page.locator("main").inner_text()

    assert "The judges may decide" in submit_linked_form(
        "What may the judges", "Find those items", {"in percent": "85"}
    )
    assert "Reliability" in submit_linked_form("Score maps", "Fit a map", {})
    assert "20 items left to label" in submit_linked_form(
        "Plan the labelling", "Queue the first round", {"I have time": "20"}
    )
    page.locator("main").get_by_role("link", name="Label").click()
    assert page.locator("[data-item]").count()
