import pytest

from judging.spec import JudgeSpec
from judging.versions import store_judge
from labeling.models import Label
from rubrics.services import store_rubric
from rubrics.starters import load_starter_rubrics
from tests.labeling.support import API, QUALITY, RaterClient, make_queue, reword_criterion

SPEC = load_starter_rubrics()[QUALITY]


def build_form_data(spec, **overrides):
    fields = {"name": spec.name, "description": spec.description}
    for index, criterion in enumerate(spec.model_dump(mode="json")["criteria"]):
        for n, level in enumerate(criterion.pop("levels")):
            fields |= {f"criteria.{index}.levels.{n}.{name}": value for name, value in level.items()}
        fields |= {f"criteria.{index}.{name}": value for name, value in criterion.items()}
    return fields | {"do": "save"} | overrides


@pytest.fixture
def rubric(access, make_run):
    """A rubric with five labels on each criterion."""
    queue = make_queue(access, make_run())
    RaterClient(access, queue).label_all()
    return queue.rubric_version.rubric


def test_impact_endpoint_counts_labels_left_behind(api, rubric):
    edited = reword_criterion(SPEC).model_dump(mode="json")
    del edited["criteria"][3]
    impact = api.post(f"{API}/rubrics/impact/", {"rubric": edited}).json()
    assert [(each["criterion"], each["kind"], each["kept"], each["left_behind"]) for each in impact["criteria"]] == [
        ("clarity", "unchanged", 5, 0),
        ("tone", "changed", 0, 5),
        ("relevance", "unchanged", 5, 0),
        ("persuasion", "removed", 0, 5),
    ]
    assert (len(impact["open_queues"]), rubric.versions.count()) == (1, 1)


def test_editor_requires_confirmation_when_labels_are_left_behind(web, rubric):
    url, edited = f"/p/default/rubrics/{rubric.pk}/edit/", reword_criterion(SPEC)
    form = build_form_data(edited, base=rubric.current_id)
    assert "leaves 5 labels behind" in web.post(url, form).text
    assert rubric.versions.count() == 1
    history = web.post(url, form | {"confirmed": edited.digest}, follow=True).text
    assert "became “Is it kind?”" in history
    assert Label.objects.count() == 20


def test_editor_restores_a_version_with_its_labels(project, web, rubric):
    newer = store_rubric(project, reword_criterion(SPEC))
    url = f"/p/default/rubrics/{rubric.pk}/edit/"
    assert "gets back 5 labels" in web.get(f"{url}?version=1").text
    web.post(url, build_form_data(SPEC, base=newer.pk))
    rubric.refresh_from_db()
    assert (rubric.current.number, rubric.versions.count()) == (1, 2)


def test_editor_preserves_input_on_conflict_or_validation_error(project, web, rubric):
    base = rubric.current_id
    store_rubric(project, reword_criterion(SPEC, "clarity"))
    form = build_form_data(reword_criterion(SPEC), base=base)
    for url, change, expected_text in [
        (f"{rubric.pk}/edit", {}, "Someone saved another version"),
        ("new", {}, "already a rubric named"),
        ("new", {"criteria.1.levels.0.value": ""}, "Criterion 2, level 1, name: fill this in"),
    ]:
        page = web.post(f"/p/default/rubrics/{url}/", form | change)
        assert (page.status_code, expected_text in page.text, "Is it kind?" in page.text) == (400, True, True)


def test_rubric_deletion_requires_confirmation_and_preserves_shared_criteria(project, api, rubric):
    store_rubric(project, type(SPEC)(name="brief", criteria=SPEC.criteria[:1]))
    response = api.delete(f"{API}/rubrics/{rubric.pk}/")
    assert (response.status_code, "labels (15)" in response.text) == (409, True)
    assert api.delete(f"{API}/rubrics/{rubric.pk}/?confirm={QUALITY}").status_code == 204
    assert list(Label.objects.values_list("criterion__key", flat=True)) == ["clarity"] * 5


def test_rubric_deletion_is_rejected_when_a_judge_uses_it(project, api, rubric):
    store_judge(project, JudgeSpec(name="strict", model="demo"), rubric.current)
    response = api.delete(f"{API}/rubrics/{rubric.pk}/?confirm={QUALITY}")
    assert (response.status_code, "A judge uses" in response.text) == (409, True)
    assert (Label.objects.count(), project.queues.count()) == (20, 1)
