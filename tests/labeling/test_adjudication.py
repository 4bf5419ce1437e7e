import pytest

from labeling.adjudication.disputes import compute_severity
from labeling.models import Label, Ruling
from rubrics.starters import load_starter_rubrics
from tests.labeling.support import API, CRITERIA, QUALITY, RaterClient, get_stored_scores, make_queue

SECOND_RATER_SCORES = {"Answer 0": 4, "Answer 1": 5, "Answer 2": 1}


def create_disputes(access, member, run, raters):
    """Two raters differ on tone: a little on c1, and a lot on c2."""
    queue = make_queue(access, run, raters_per_item=raters)
    RaterClient(member("rater", "first"), queue).label_all(note="Reads well")
    RaterClient(member("rater", "second"), queue).label_all(
        lambda text: dict.fromkeys(CRITERIA, 4) | {"tone": SECOND_RATER_SCORES[text]}
    )
    return queue


@pytest.fixture
def run(make_run):
    return make_run(outputs=3)


def get_disputes(api, query=""):
    return api.get(f"{API}/disputes/?{query}").json()


def test_dispute_list_is_sorted_by_severity_with_labels_and_notes(access, api, member, run):
    queue = create_disputes(access, member, run, 2)
    worst, mild = get_disputes(api, f"queue_id={queue.pk}")["results"]
    assert (worst["item_id"], mild["item_id"]) == (run.items.get(key="c2").pk, run.items.get(key="c1").pk)
    labels = [(label["rater"], label["level"], label["note"]) for label in worst["labels"]]
    assert labels == [("first", "4", "Reads well"), ("second", "1", "")]


def test_ruling_is_appended_without_changing_labels(access, api, member, run):
    create_disputes(access, member, run, 2)
    before, worst = get_stored_scores(), get_disputes(api)["results"][0]
    url = f"{API}/items/{worst['item_id']}/rulings/{worst['criterion_id']}/"
    assert api.post(url, {"level": 9}).status_code == 400
    for level in (2, 3, 3):
        assert api.post(url, {"level": level, "note": "Too eager"}).status_code == 201
    assert [ruling.score for ruling in Ruling.objects.order_by("pk")] == [2, 3]
    assert (get_stored_scores(), get_disputes(api)["total"]) == (before, 1)
    assert get_disputes(api, "status=ruled")["results"][0]["ruling"]["level"] == "3"


def test_dispute_ends_when_a_label_is_corrected(access, api, member, run):
    queue = make_queue(access, run, size=1, raters_per_item=2)
    RaterClient(member("rater"), queue).label_all()
    rater_client = RaterClient(member("rater"), queue)
    assignment = rater_client.lease_next()
    rater_client.submit_labels(assignment, 1)
    assert get_disputes(api)["total"] == 4
    rater_client.submit_labels(assignment, 4)
    assert get_disputes(api)["total"] == 0


def test_ruling_view_redirects_to_the_next_dispute(access, web, member, run):
    create_disputes(access, member, run, 2)
    tone = access.project.criteria.get(key="tone").pk
    assert "Work through all 2" in web.get("/p/default/queues/disputes/").text
    worst, mild = (f"/p/default/queues/rulings/{run.items.get(key=key).pk}/{tone}/?next=1" for key in ("c2", "c1"))
    assert web.post(worst, {"level": "2"}).url == mild
    assert "All are settled" in web.post(mild, {"level": ""}, follow=True).text
    assert list(Ruling.objects.order_by("pk").values_list("state", flat=True)) == ["scored", "not_applicable"]


def test_disputes_are_hidden_when_the_viewer_may_still_label_the_item(access, api, web, member, run):
    queue = create_disputes(access, member, run, 3)
    assert get_disputes(api) == {"total": 0, "held_back": 2, "results": [], "next": None}
    page = f"/p/default/queues/rulings/{run.items.get(key='c2').pk}/{queue.criteria[1].pk}/"
    assert "Reads well" not in web.get(page).text
    assert "Reads well" in web.get(f"{page}?reveal=1").text
    RaterClient(access, queue).label_all()
    assert list(Label.objects.filter(blind=False).values_list("item__key", "criterion__key")) == [("c2", "tone")]


def test_dispute_list_records_exposure_when_revealed(access, api, member, run):
    queue = create_disputes(access, member, run, 3)
    assert get_disputes(api, "reveal=true")["total"] == 2
    RaterClient(access, queue).label_all()
    assert Label.objects.filter(blind=False).count() == 2


def test_disputes_are_hidden_when_the_holdout_is_unopened(access, api, web, member, make_run):
    cases = [{"id": f"c{n}", "input": "Ask", "split": "holdout"} for n in range(3)]
    run = make_run(outputs=[{"case_id": f"c{n}", "output": f"Answer {n}"} for n in range(3)], cases=cases)
    queue = create_disputes(access, member, run, 2)
    assert get_disputes(api, "reveal=true")["held_back"] == 2
    assert web.get(f"/p/default/queues/rulings/{run.items.first().pk}/{queue.criteria[0].pk}/").status_code == 403
    assert access.project.audit_events.filter(action="holdout.queued").exists()


def test_severity_uses_distance_only_on_ordered_scales():
    graded, nominal = (
        load_starter_rubrics()[QUALITY].criteria[0],
        load_starter_rubrics()["support-conversation"].criteria[2],
    )
    assert [compute_severity(graded, scores) for scores in ([1, 5], [4, None], [4, 5])] == [1, 0.5, 0.25]
    assert compute_severity(nominal, [0, 1]) == compute_severity(nominal, [0, 4]) == 1


def test_dispute_list_is_paginated(access, api, member, run):
    create_disputes(access, member, run, 2)
    first = get_disputes(api, "limit=1")
    second = api.get(first["next"]).json()

    assert (first["results"] + second["results"], second["next"]) == (get_disputes(api)["results"], None)
