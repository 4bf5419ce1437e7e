"""A ruling that is shown as settling a dispute counts in the figures."""

import pytest

from evalcore.rubric_spec import RubricSpec
from labeling.models import Ruling
from rubrics.services import activate_rubric
from tests.support.generation import SHORT, build_support_cases, run_demo_generation
from tests.support.members import make_api_client, make_web_client
from tests.support.scored_dataset import ScoredDataset, draw_true_scores

API, PAGES = "/api/v1/projects/default", "/p/default"
DISPUTE_COUNT = 10


@pytest.fixture
def dataset():
    first = ["fail"] * DISPUTE_COUNT + draw_true_scores(30)
    return ScoredDataset({"rater-1": first, "rater-2": ["pass"] * DISPUTE_COUNT + first[DISPUTE_COUNT:]}, {"j": first})


@pytest.fixture
def version(access, dataset):
    return dataset.store_run(access)


def list_disputes(api):
    return api.get(f"{API}/disputes/").json()["results"]


def get_ruling_url(dispute):
    return f"{PAGES}/queues/rulings/{dispute['item_id']}/{dispute['criterion_id']}/?next=1"


def test_rulings_count_when_owner_has_browsed_judge_scores(web, api, project, dataset, version):
    assert "open dispute" in web.get(f"{PAGES}/agreement/judges/{version.pk}/").text
    query = {"version_id": version.pk, "criterion_id": project.criteria.get().pk}
    web.get(f"{PAGES}/runs/{dataset.run.pk}/", query)
    api.get(f"{API}/judgments/")
    failed = api.get(f"{API}/runs/{dataset.run.pk}/outputs/", query | {"score": 0}).json()["results"]
    assert failed and all(int(output["output_id"][1:]) >= DISPUTE_COUNT for output in failed)
    for dispute in list_disputes(api):
        web.get(f"{PAGES}/runs/items/{dispute['item_id']}/", follow=True)
        response = web.post(get_ruling_url(dispute), {"level": "fail"}, follow=True)
    assert "All are settled" in response.text
    assert Ruling.objects.filter(blind=True).count() == DISPUTE_COUNT
    assert not any(judgment["hidden"] for judgment in api.get(f"{API}/judgments/").json()["results"])


def test_dispute_stays_open_until_a_blind_ruling(web, api, member, version):
    api.get(f"{API}/judgments/", {"reveal": True})
    dispute = list_disputes(api)[0]
    assert not dispute["ruling_would_count"]
    assert "Your ruling will not count" in web.get(get_ruling_url(dispute)).text
    response = web.post(get_ruling_url(dispute), {"level": "fail"}, follow=True)
    assert "does not count" in response.text and f"{DISPUTE_COUNT} left" in response.text
    editor = make_web_client(member("editor"))
    assert "will not count" not in editor.get(get_ruling_url(dispute)).text
    editor.post(get_ruling_url(dispute), {"level": "fail"})
    assert len(list_disputes(api)) == DISPUTE_COUNT - 1


def test_scores_on_disputed_items_are_shown_when_reader_cannot_rule(member, version):
    judgments = make_api_client(member("viewer")).get(f"{API}/judgments/").json()["results"]
    assert not any(judgment["hidden"] for judgment in judgments)


def test_pages_distinguish_old_and_current_wording(access, web, project, dataset, version):
    pages = [f"{PAGES}/queues/disputes/", f"{PAGES}/runs/{dataset.run.pk}/", f"{PAGES}/agreement/"]
    assert not any(" wording, " in web.get(url).text for url in pages)
    dataset.rubric["criteria"][0]["question"] = "Is it good enough?"
    activate_rubric(project, RubricSpec.parse(dataset.rubric))
    dataset.import_rows(access, "labels", dataset.labels)
    for url in pages:
        text = web.get(url).text
        assert "(old wording, quality v1)" in text and "(current wording, quality v2)" in text, url


def test_matrix_hides_assertion_answers_until_dispute_is_settled(access, web, api, dataset):
    cases = build_support_cases(1, assertions=[{"type": "judge", "value": "apologises"}])
    dataset.run = run_demo_generation(access, [SHORT], cases=cases).run
    row = {"output_id": dataset.run.items.get().key, "criterion": "good"}
    dataset.import_rows(access, "labels", [row | {"rater": level, "score": level} for level in ("fail", "pass")])

    def get_answers():
        return api.get(f"{API}/runs/{dataset.run.pk}/matrix/").json()["rows"][0]["cells"][0]["answers"]

    assert get_answers() == []
    web.post(get_ruling_url(list_disputes(api)[0]), {"level": "fail"})
    assert Ruling.objects.get().blind
    assert len(get_answers()) == 1


def test_earlier_blind_ruling_is_shown_when_later_ruling_does_not_count(web, api, version):
    url = get_ruling_url(list_disputes(api)[0])
    web.post(url, {"level": "fail"})
    api.get(f"{API}/judgments/")
    web.post(url, {"level": "pass"})
    assert "The earlier ruling, <b>fail</b>, counts." in web.get(url).text
