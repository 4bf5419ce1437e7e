import pytest

from cases.exposures import filter_exposed, has_seen_judge_score, record_item_exposures, record_run_exposure
from cases.models import Item, Run
from labeling.models import Label
from labeling.selectors import find_open_item_ids
from tests.labeling.support import API, CRITERIA, RaterClient, make_queue
from tests.support.members import make_web_client


def test_assignment_contains_only_the_item_text(access, member, make_run):
    case = {"id": "SECRET-case", "input": "Ask", "category": "SECRET-category"}
    case["assertions"] = [{"type": "contains", "value": "SECRET-check"}]
    output = {"case_id": case["id"], "output_id": "SECRET-id", "system": "SECRET-variant", "output": "Answer"}
    run = make_run("SECRET-run", [output], [case])
    queue = make_queue(access, run, raters_per_item=2, always_categories=[case["category"]])
    RaterClient(member("rater", "SECRET-rater"), queue).label_all(note="SECRET-note")

    rater_client = RaterClient(member("rater"), queue)
    assignment = rater_client.lease_next()
    responses = [
        make_web_client(rater_client.access).get("/label/"),
        rater_client.api.get(f"{API}/my-queues/"),
        rater_client.api.post(f"{API}/queues/{queue.pk}/next/", {"html": True}),
        rater_client.submit_labels(assignment),
        rater_client.api.get(f"{API}/assignments/{assignment['id']}/"),
    ]
    assert f'data-item="{assignment["id"]}"' in responses[0].text
    assert [(response.status_code, "SECRET" in response.text) for response in responses] == [(200, False)] * 5
    assert set(assignment) == {"id", "state", "revision", "scores", "note", "blind", "content", "html"}


@pytest.mark.parametrize("path", ["queues/", "queues/{}/", "queues/{}/raters/", "disputes/"])
def test_queue_endpoints_forbid_the_rater_role(access, member, make_run, path):
    rater_client = RaterClient(member("rater"), make_queue(access, make_run()))
    assert rater_client.api.get(f"{API}/{path.format(rater_client.queue.pk)}").status_code == 403


def test_label_is_not_blind_when_the_judge_score_was_exposed(access, api, make_run):
    run = make_run(outputs=2)
    rater_client = RaterClient(access, make_queue(access, run))
    record_item_exposures(access, [run.items.get(key="c0").pk])
    rater_client.label_all()
    assert set(Label.objects.values_list("item__key", "blind")) == {("c0", False), ("c1", True)}
    assert api.get(f"{API}/queues/{rater_client.queue.pk}/raters/").json()["results"][0]["not_blind"] == 4


def test_label_stays_blind_after_exposure_unless_its_score_changes(access, make_run):
    run = make_run(outputs=1)
    rater_client = RaterClient(access, make_queue(access, run))
    assignment = rater_client.lease_next()
    rater_client.submit_labels(assignment)
    record_item_exposures(access, [run.items.get().pk])
    rater_client.submit_labels(assignment, dict.fromkeys(CRITERIA, 4) | {"tone": 5}, note="On reflection")
    assert list(Label.objects.filter(blind=False).values_list("criterion__key", flat=True)) == ["tone"]


def test_item_is_open_until_it_cannot_be_assigned_to_the_user(access, api, member, make_run):
    run = make_run(outputs=4)
    queue, ids = make_queue(access, run, size=3), list(run.items.values_list("pk", flat=True))
    assert len(find_open_item_ids(access.user, ids)) == 3
    assert not find_open_item_ids(member("viewer").user, ids)
    for rater_client, expected_count in ((RaterClient(access, queue), 2), (RaterClient(member("rater"), queue), 1)):
        rater_client.submit_labels(rater_client.lease_next())
        assert len(find_open_item_ids(access.user, ids)) == expected_count
    api.patch(f"{API}/queues/{queue.pk}/", {"closed": True})
    assert not find_open_item_ids(access.user, ids)


def test_label_view_returns_404_for_another_projects_queue(access, outsider, make_run):
    queue = make_queue(access, make_run())
    assert make_web_client(outsider).get(f"/label/?queue={queue.pk}").status_code == 404
    assert "Nothing is waiting" in make_web_client(outsider).get("/label/").text


@pytest.mark.parametrize("labelled_first", [True, False])
def test_existing_labels_leave_the_slot_free_when_not_blind(access, member, make_run, labelled_first):
    run = make_run(outputs=1)
    record_item_exposures(access, [run.items.get().pk])
    first = RaterClient(access, make_queue(access, run))
    if labelled_first:
        first.label_all()
    second = make_queue(access, run)
    first.label_all()
    assert RaterClient(access, second).lease_next() is None
    assert len(RaterClient(member("rater"), second).label_all()) == 1


def test_rater_report_uses_the_blind_label_when_changed_after_exposure(access, api, member, make_run):
    run = make_run(outputs=1)
    rater_client = RaterClient(access, make_queue(access, run, raters_per_item=2))
    RaterClient(member("rater"), rater_client.queue).label_all(lambda text: 4)
    assignment = rater_client.lease_next()
    rater_client.submit_labels(assignment, 2)
    record_item_exposures(access, [run.items.get().pk])
    rater_client.submit_labels(assignment, 4)
    raters = api.get(f"{API}/queues/{rater_client.queue.pk}/raters/").json()["results"]
    lead = next(rater for rater in raters if rater["name"] == access.user.username)
    assert [row["leniency"]["value"] for row in lead["criteria"]] == [-2] * 4


def test_rater_report_excludes_labels_that_are_not_blind(access, api, member, make_run):
    run = make_run(outputs=2)
    make_queue(access, run)
    gold, tone = run.items.get(key="c0"), access.project.criteria.get(key="tone")
    api.post(f"{API}/items/{gold.pk}/rulings/{tone.pk}/", {"level": 4})
    other = run.items.get(key="c1").pk
    queue = make_queue(access, run, size=0, item_ids=[other], gold=1, raters_per_item=2)
    record_item_exposures(access, [gold.pk, other])
    for each in (access, member("rater")):
        RaterClient(each, queue).label_all()
    raters = api.get(f"{API}/queues/{queue.pk}/raters/").json()["results"]
    figures = {rater["not_blind"]: (rater["gold"]["value"], rater["criteria"]) for rater in raters}
    assert figures == {8: (None, []), 0: (1, [])}


@pytest.mark.parametrize("scope", ["item", "run"])
def test_exposure_sql_matches_the_queryset(access, member, outsider, make_run, scope):
    runs = [make_run(name, outputs=count) for name, count in [("seen", 3), ("copy", 4), ("moved", 1)]]
    Run.objects.filter(pk=runs[2].pk).update(project=outsider.project)
    Item.objects.filter(key="c1").update(content_hash=0)
    Item.objects.filter(key="c2").update(length=0)
    if scope == "run":
        record_run_exposure(access, runs[0])
    else:
        record_item_exposures(access, runs[0].items.values_list("pk", flat=True))
    items, expected = Item.objects.all(), {*runs[0].items.all(), runs[1].items.get(key="c0")}
    assert {item for item in items if has_seen_judge_score(access.user, item)} == expected
    assert set(filter_exposed(items, access.user.pk)) == expected
    assert not has_seen_judge_score(member("rater").user, runs[0].items.first())
