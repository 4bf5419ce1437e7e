"""The labelling page in Chromium."""

import json

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from cases.exposures import record_item_exposures
from cases.models import Item
from evalcore.formats.score_sheets import read_rubric
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.source import InputSource
from labeling.models import Assignment, Label
from labeling.queues.services import QueueUpdate, apply_queue_update, withdraw_erased_items
from labeling.selectors import filter_current_labels
from projects.secrets import issue_sign_in_path
from rubrics.services import store_rubric
from tests.labeling.support import RaterClient, expire_leases, get_stored_scores, make_queue, reword_criterion
from tests.support.browser import find_accessibility_violations

pytestmark = pytest.mark.browser

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "color_scheme": "dark"}


@pytest.fixture
def queue(transactional_db, access, make_run):
    return make_queue(access, make_run(outputs=4))


@pytest.fixture
def page(queue, access, page_as):
    return open_label_page(page_as(access))


def open_label_page(page):
    page.goto("/label/")
    return page


def wait_until_saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")


def get_current_scores():
    labels = filter_current_labels(Label.objects.all()).order_by("item", "criterion")
    return list(labels.values_list("score", flat=True))


def test_label_page_completes_a_queue_by_keyboard(page):
    for number, keys in enumerate(["4351", "2222", "x555", "1234"], 1):
        expect(page.locator("#count")).to_have_text(f"{number} of 4")
        page.keyboard.type(keys)
    expect(page.get_by_text("You labelled 4 items in this queue.")).to_be_visible()
    wait_until_saved(page)
    assert get_stored_scores() == [4, 3, 5, 1, 2, 2, 2, 2, None, 5, 5, 5, 1, 2, 3, 4]
    assert not find_accessibility_violations(page)


def test_undo_and_back_change_earlier_answers_after_a_reload(page):
    first = page.locator("#item").get_attribute("data-item")
    page.keyboard.type("41u352u1")
    expect(page.locator("#count")).to_have_text("2 of 4")
    wait_until_saved(page)
    assert get_current_scores() == [4, 3, 5, 1]
    page.reload()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#item")).to_have_attribute("data-item", first)
    page.keyboard.press("2")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#count")).to_have_text("2 of 4")
    wait_until_saved(page)
    assert (get_current_scores(), Label.objects.count()) == ([2, 3, 5, 1], 6)


def test_partial_correction_is_saved_on_navigation(page):
    page.keyboard.type("4352uu1")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#count")).to_have_text("2 of 4")
    wait_until_saved(page)
    assert get_current_scores() == [4, 3, 1, 2]


def test_note_on_an_earlier_item_is_saved_on_reload(page):
    page.keyboard.type("4352")
    wait_until_saved(page)
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("nOn reflection")
    page.reload()
    wait_until_saved(page)
    assert Label.objects.latest("pk").note == "On reflection"


def test_note_skip_and_help_capture_keys_without_scoring(page):
    page.keyboard.type("4nGate 12 is unsure\n444s2")
    page.keyboard.type("?5")
    assert not find_accessibility_violations(page)
    page.keyboard.press("Escape")
    page.keyboard.press("Control+3")
    page.keyboard.down("3")
    page.keyboard.down("3")
    expect(page.locator("[aria-pressed=true]")).to_have_count(1)
    wait_until_saved(page)
    assert set(Label.objects.values_list("score", "note")) == {(4, "Gate 12 is unsure")}
    assert Assignment.objects.get(state="skipped").skip_reason == "The item is broken or incomplete"


def test_labels_persist_when_offline_and_the_tab_closes(page):
    page.context.set_offline(True)
    page.keyboard.type("111122223")
    expect(page.locator("#saving")).to_have_text("2 items unsaved")
    expect(page.get_by_text("No connection to the server.")).to_be_visible()
    page.close()
    assert not get_stored_scores()

    page.context.set_offline(False)
    page = open_label_page(page.context.new_page())
    expect(page.locator("#count")).to_have_text("3 of 4")
    page.keyboard.type("333")
    wait_until_saved(page)
    assert get_stored_scores() == [1] * 4 + [2] * 4 + [3] * 4


def test_labels_are_retried_when_the_session_is_renewed(page, access):
    Session.objects.all().delete()
    page.keyboard.type("5432")
    expect(page.get_by_text("Your sign-in has expired.")).to_be_visible()
    expect(page.locator("#saving")).to_have_text("1 item unsaved")
    page.request.get(issue_sign_in_path(access.user), max_redirects=0)
    wait_until_saved(page)
    assert get_stored_scores() == [5, 4, 3, 2]


def test_rejected_answer_is_shown_and_reused_after_a_rubric_change(page, queue, project):
    version = store_rubric(project, reword_criterion(queue.rubric_version.spec))
    apply_queue_update(queue, QueueUpdate(rubric_version_id=version.pk))
    page.keyboard.type("5432")
    expect(page.locator("#refused")).to_contain_text("clarity 5, tone 4, relevance 3, persuasion 2")
    page.get_by_role("link", name="Reload").click()
    expect(page.locator(".current .question")).to_have_text("Is it kind?")
    page.keyboard.press("1")
    wait_until_saved(page)
    assert get_stored_scores() == [5, 1, 3, 2]


def test_offline_answers_are_stored_after_their_items_were_reassigned(page, queue, member):
    page.context.set_offline(True)
    page.keyboard.type("1111")
    expect(page.locator("#saving")).to_have_text("1 item unsaved")
    expire_leases()
    RaterClient(member("rater"), queue).label_all()
    page.context.set_offline(False)
    wait_until_saved(page)
    assert get_stored_scores() == [4] * 16 + [1] * 4


def test_rejected_answer_is_shown_until_discarded(page, project):
    Item.objects.update(erased=True)
    withdraw_erased_items(project)
    page.keyboard.type("1111")
    expect(page.locator("#refused")).to_contain_text("its text was erased")
    page.get_by_role("button", name="Discard").click()
    wait_until_saved(page)
    assert not get_stored_scores()


def test_label_page_works_by_touch_on_a_phone(queue, access, page_as):
    record_item_exposures(access, queue.items.values_list("item_id", flat=True))
    page = open_label_page(page_as(access, **PHONE))
    expect(page.get_by_text("recorded as not blind")).to_be_visible()
    assert not find_accessibility_violations(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for button_name in ("Clear on first reading", "N/A", "Exactly the details", "No next step"):
        button = page.get_by_role("button", name=button_name)
        expect(button).to_be_in_viewport(ratio=1)
        button.tap()
        page.wait_for_timeout(250)  # a quicker second tap counts as a double click
    wait_until_saved(page)
    assert get_stored_scores() == [4, None, 5, 2]


def test_label_page_escapes_markup_and_accepts_two_digit_levels(transactional_db, access, make_run, page_as):
    levels = [{"value": n, "description": "<i>level</i>"} for n in range(11)]
    criteria = [{"id": key, "question": "<b>How good?</b>", "scale": "ordinal", "levels": levels} for key in "ab"]
    store_rubric(access.project, RubricSpec(name="ten", criteria=criteria))
    text = "**Hi** </script><img src=x onerror=alert(1)>"
    make_queue(access, make_run(outputs=[{"case_id": n, "input": "?", "output": text} for n in "ab"]), "ten")
    page = open_label_page(page_as(access))
    for keys in ("101\n", "07"):
        expect(page.locator(".formatted")).to_have_text("Hi </script><img src=x onerror=alert(1)>")
        page.keyboard.press("v")
        expect(page.get_by_text(text)).to_be_visible()
        expect(page.locator("main :is(img, i)")).to_have_count(0)
        page.keyboard.type(keys)
    wait_until_saved(page)
    assert get_stored_scores() == [10, 1, 0, 7]


@pytest.mark.parametrize(("name", "selector"), [("llm-rubric-real", ".conversation"), ("pandalm", ".pair")])
def test_label_page_serves_three_concurrent_raters_on_public_data(
    reference, page_as, access, member, make_run, name, selector
):
    data_directory = reference / "data" / name
    rows = list(map(json.loads, (data_directory / "outputs.jsonl").read_bytes().splitlines()[:30]))
    store_rubric(access.project, read_rubric(InputSource("rubric.yaml", (data_directory / "rubric.yaml").read_bytes())))
    queue = make_queue(access, make_run(outputs=rows), name, size=4, raters_per_item=3)
    pages = [open_label_page(page_as(member("rater"))) for _ in range(3)]
    assert not find_accessibility_violations(pages[0])
    for number in range(1, 5):
        for page in pages:
            expect(page.locator("#count")).to_have_text(f"{number} of 4")
            expect(page.locator(selector)).to_be_visible()
            expect(page.locator("[aria-pressed=true]")).to_have_count(0)
            page.keyboard.type("2" * len(queue.criteria))
    for page in pages:
        wait_until_saved(page)
    assert Label.objects.count() == 4 * 3 * len(queue.criteria)


def test_skip_note_is_stored_and_restored(page, queue):
    page.keyboard.type("nThe link is dead\ns2")
    wait_until_saved(page)
    page.reload()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#note")).to_have_value("The link is dead")
    page.goto(f"/p/default/queues/{queue.pk}/")
    expect(page.get_by_text("Note: The link is dead")).to_be_visible()


@pytest.mark.parametrize("control", [".current .level >> nth=0", "[data-action=notApplicable]"])
def test_slow_double_tap_labels_one_item(transactional_db, access, make_run, page_as, control):
    criterion = {"id": "ok", "question": "Is it right?", "scale": "binary", "levels": ["fail", "pass"]}
    store_rubric(access.project, RubricSpec(name="single", criteria=[criterion]))
    make_queue(access, make_run(outputs=3), "single")
    page = open_label_page(page_as(access, **PHONE))
    expect(page.locator("#count")).to_have_text("1 of 3")
    box = page.locator(control).bounding_box()
    for time_ms, expected_count in [(0, "2 of 3"), (700, "2 of 3"), (1500, "3 of 3")]:
        page.evaluate(f"() => {{ Date.now = () => {time_ms} }}")
        page.wait_for_timeout(250)
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        wait_until_saved(page)
        expect(page.locator("#count")).to_have_text(expected_count)
    assert Label.objects.count() == 2
