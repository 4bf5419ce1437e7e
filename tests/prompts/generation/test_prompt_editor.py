import pytest

from prompts.models import Generation
from tests.support.browser import find_accessibility_violations
from tests.support.generation import complete_generation, run_demo_generation
from tests.support.members import make_web_client

EDITOR_URL = "/p/default/prompts/run/"
FORM_DATA = {
    "dataset": "support",
    "model": "demo",
    "variant0-id": "short",
    "variant0-name": "Renamed",
    "variant0-step0-name": "write",
    "variant0-step0-template": "Be formal.\r\n{{input}}",
}


def test_editor_run_keeps_variant_id_and_saves_prompt(access, web):
    run_demo_generation(access)
    assert "Be friendly and concise." in web.get(EDITOR_URL).text
    assert web.post(EDITOR_URL, FORM_DATA | {"action": "run"}).status_code == 302
    variant = Generation.objects.latest("id").variants.get()
    assert (variant.key, variant.prompt.name) == ("short", "Renamed")
    assert variant.prompt.spec.steps[0].template == "Be formal.\n{{input}}"


def test_editor_keeps_input_when_invalid(access, web):
    run_demo_generation(access)
    response = web.post(EDITOR_URL, FORM_DATA | {"action": "run", "variant0-step0-template": "My words {{oops}}"})
    assert (response.status_code, Generation.objects.count()) == (400, 1)
    assert "unknown placeholder {{oops}}" in response.text and "My words {{oops}}</textarea>" in response.text


@pytest.mark.parametrize(
    ("button", "steps"),
    [
        ({"action": "add", "source": "v2"}, [1, 4]),
        ({"action": "add", "source": "copy"}, [1, 1]),
        ({"action": "add-step-0"}, [2]),
    ],
)
def test_editor_actions_update_form_without_storing(access, web, button, steps):
    variants = web.post(EDITOR_URL, FORM_DATA | button).context["editor"].variants
    assert [len(variant.steps) for variant in variants] == steps
    assert len({variant.name for variant in variants}) == len(steps)
    assert not access.project.prompt_versions.exists()


def test_prompt_page_shows_diff_from_previous_version(access, web):
    for template in "Be formal.", "Be brief.":
        web.post(EDITOR_URL, FORM_DATA | {"action": "save", "variant0-step0-template": template})
    page = web.get(f"/p/default/prompts/{access.project.prompt_versions.latest('id').id}/").text
    assert "<del>formal." in page and "<ins>brief." in page


def test_editor_forbids_run_when_user_is_viewer(member):
    assert make_web_client(member("viewer")).post(EDITOR_URL, FORM_DATA | {"action": "run"}).status_code == 403


@pytest.mark.browser
def test_editor_runs_sample_suite_and_shows_regression_in_browser(page_as, access):
    page = page_as(access)

    def run_generation():
        assert find_accessibility_violations(page) == []
        page.click("button[value=run]")
        page.wait_for_selector("text=waiting…")
        complete_generation(Generation.objects.latest("id"))
        page.wait_for_selector("a.cell")  # with no reload

    page.goto("/p/default/prompts/")
    page.click("text=Open the sample suite")
    page.fill("[name=repeats]", "2")
    page.wait_for_selector("text=36 outputs")
    run_generation()
    assert "friendly-short has the best hard pass rate" in page.inner_text(".lead")
    page.click("text=Edit and run again")
    page.fill("[name=variant2-step0-template]", "Be friendly.\n{{input}}")
    run_generation()
    for link, text in (
        ("Matrix", "tie"),
        ("History", "History of"),
        ("Regressions", "of 18 cells regressed."),
        ("Side by side", "shared cases"),
    ):
        page.click(f"a:text-is('{link}')")
        page.wait_for_selector(f"text={text}")
        assert find_accessibility_violations(page) == []


def get_editor_variants(web, query=""):
    variants = web.get(EDITOR_URL + query).context["editor"].variants
    return [(variant.id, variant.name, variant.steps[0]["template"]) for variant in variants]


@pytest.mark.parametrize("has_generation", [True, False])
def test_editor_reopens_with_the_last_saved_wording(access, web, has_generation):
    if has_generation:
        run_demo_generation(access)
    for template in ("Be formal.", "Be brief.", "Be formal."):
        web.post(EDITOR_URL, FORM_DATA | {"action": "save", "variant0-step0-template": template})
        assert get_editor_variants(web) == [("short", "Renamed", template)]


def test_saved_wording_applies_only_to_the_latest_generation_of_its_dataset(access, web):
    run_demo_generation(access)
    first_query = f"?generation={Generation.objects.get().pk}"
    original_variants = get_editor_variants(web)
    web.post(EDITOR_URL, FORM_DATA | {"action": "save", "variant0-step0-template": "Saved."})
    for query in (first_query, "?dataset=support"):
        assert get_editor_variants(web, query) == [("short", "Renamed", "Saved.")]
    assert get_editor_variants(web, "?dataset=other") == [("", "variant", "{{input}}")]
    web.post(EDITOR_URL, FORM_DATA | {"action": "run"})
    assert get_editor_variants(web) == [("short", "Renamed", "Be formal.\n{{input}}")]
    assert get_editor_variants(web, first_query) == original_variants


def test_history_shows_each_runs_variant_name_on_one_trend_line(access, web):
    run_demo_generation(access)
    second_variant = {"variant1-name": "b", "variant1-step0-name": "w", "variant1-step0-template": "{{input}}"}
    web.post(EDITOR_URL, FORM_DATA | second_variant | {"action": "run"})
    generation = Generation.objects.latest("id")
    complete_generation(generation)
    html = web.get(f"/p/default/prompts/history/{generation.dataset_version.dataset_id}/").text
    assert '<h2 class="case-name">Renamed</h2>' in html
    assert html.index("<div>Renamed ") < html.index("<div>short ")


def test_matrix_heading_shows_a_renamed_variants_new_name(access, web):
    run_demo_generation(access)
    url = web.post(EDITOR_URL, FORM_DATA | {"action": "run"}).url
    complete_generation(Generation.objects.latest("id"))
    html = web.get(url, follow=True).text
    assert "<b>Renamed</b>" in html and "<b>short</b>" not in html
