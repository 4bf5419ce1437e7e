from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from labeling.assignments.leases import MAX_LEASED_COUNT
from labeling.models import Label
from labeling.queues.services import withdraw_erased_items
from tests.labeling.support import API, RaterClient, expire_leases, get_stored_scores, make_queue


def test_lease_returns_the_item_already_leased(access, make_run):
    rater_client = RaterClient(access, make_queue(access, make_run()))
    first = rater_client.lease_next()
    assert rater_client.lease_next() == first
    prefetched = rater_client.lease_batch(count=2, exclude=[first["id"]])["assignments"]
    assert len({first["id"], *(assignment["id"] for assignment in prefetched)}) == 3


def test_lease_count_is_capped_per_rater(access, make_run):
    rater_client, leased_ids = RaterClient(access, make_queue(access, make_run(outputs=40))), []
    for _ in range(4):
        leased_ids += [
            assignment["id"] for assignment in rater_client.lease_batch(count=10, exclude=leased_ids)["assignments"]
        ]
    assert len(leased_ids) == MAX_LEASED_COUNT


def test_shared_item_is_blank_for_each_rater(access, member, make_run):
    queue = make_queue(access, make_run(outputs=1), raters_per_item=2)
    RaterClient(access, queue).label_all(note="my own view")
    assignment = RaterClient(member("rater"), queue).lease_next()
    assert (assignment["scores"], assignment["note"]) == ({}, "")
    assert RaterClient(member("rater"), queue).lease_batch() | {"rubric_version_id": 0} == {
        "rubric_version_id": 0,
        "assignments": [],
        "progress": {"done": 0, "remaining": 0, "with_others": 1},
    }


def test_only_the_overlap_gets_a_second_rater(access, member, make_run):
    queue = make_queue(access, make_run(outputs=10), raters_per_item=2, overlap=0.3)
    done = [len(RaterClient(member("rater"), queue).label_all()) for _ in range(3)]
    assert done == [10, 3, 0]


def test_expired_lease_is_reassigned_and_the_late_label_is_extra(access, member, make_run):
    queue = make_queue(access, make_run(outputs=1))
    slow, quick = RaterClient(access, queue), RaterClient(member("rater"), queue)
    assignment = slow.lease_next()
    assert quick.lease_next() is None
    expire_leases()
    assert len(quick.label_all()) == 1
    assert [slow.submit_labels(assignment, 1).status_code for _ in range(2)] == [200, 200]
    assert get_stored_scores() == [4] * 4 + [1] * 4
    assert list(queue.items.values_list("slot_count", "free_slot_count", "unfilled_slot_count")) == [(2, 0, 0)]


def test_expired_lease_is_not_reassigned_when_free_slots_remain(access, member, make_run):
    queue = make_queue(access, make_run(outputs=2))
    slow, quick = RaterClient(access, queue), RaterClient(member("rater"), queue)
    assignment = slow.lease_next()
    expire_leases()
    assert quick.lease_next()["content"] != assignment["content"]
    assert slow.submit_labels(assignment).status_code == 200


def test_lease_is_renewed_when_count_is_zero(access, member, make_run):
    queue = make_queue(access, make_run(outputs=1))
    reader = RaterClient(access, queue)
    reader.lease_next()
    expire_leases()
    reader.lease_batch(count=0)
    assert RaterClient(member("rater"), queue).lease_next() is None


def test_skipped_item_is_assigned_only_to_other_raters(access, api, member, make_run):
    queue = make_queue(access, make_run(outputs=1))
    rater_client = RaterClient(member("rater", "skipper"), queue)
    rater_client.skip_assignment(rater_client.lease_next(), "Not my field")
    assert rater_client.lease_next() is None
    assert len(RaterClient(access, queue).label_all()) == 1
    (skip,) = api.get(f"{API}/queues/{queue.pk}/").json()["skips"]
    assert (skip["rater"], skip["reason"]) == ("skipper", "Not my field")


def test_item_in_two_queues_is_labelled_once(access, make_run):
    run = make_run(outputs=6)
    first, second = make_queue(access, run), make_queue(access, run)
    RaterClient(access, first).label_all()
    for queue in (second, make_queue(access, run)):
        assert RaterClient(access, queue).lease_batch()["progress"] == {"done": 6, "remaining": 0, "with_others": 0}
        assert not queue.items.filter(unfilled_slot_count__gt=0).exists()


def test_closed_queue_leases_nothing_but_accepts_submissions(access, api, make_run):
    rater_client = RaterClient(access, make_queue(access, make_run()))
    assignment = rater_client.lease_next()
    api.patch(f"{API}/queues/{rater_client.queue.pk}/", {"closed": True})
    assert rater_client.lease_next() is None
    assert rater_client.submit_labels(assignment).status_code == 200


def test_erased_item_is_not_leased(access, make_run):
    run = make_run(outputs=3)
    rater_client = RaterClient(access, make_queue(access, run))
    assignment = rater_client.lease_next()
    intact_item = run.items.exclude(output__text=assignment["content"]["outputs"][0]["text"]).first()
    run.items.exclude(pk=intact_item.pk).update(erased=True)
    withdraw_erased_items(access.project)
    assert "erased" in rater_client.submit_labels(assignment).json()["error"]["message"]
    assert rater_client.lease_batch()["progress"]["remaining"] == 1
    assert make_queue(access, run).draw.population == 1
    assert rater_client.label_all() == [intact_item.output.text]


def run_concurrently(jobs):
    barrier = Barrier(len(jobs))

    def run_job(job):
        barrier.wait()
        try:
            return job()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run_job, jobs))


def test_concurrent_raters_fill_each_slot_exactly_once(transactional_db, access, member, make_run):
    queue = make_queue(access, make_run(outputs=25), "answer-correctness", raters_per_item=3)
    rater_clients = [RaterClient(member("rater"), queue) for _ in range(20)]
    seen = run_concurrently(
        [
            lambda rater_client=rater_client: rater_client.label_all(lambda text: "pass")
            for rater_client in rater_clients
        ]
    )
    assert all(len(texts) == len(set(texts)) for texts in seen)
    assert set(Counter(text for texts in seen for text in texts).values()) == {3}
    assert Label.objects.count() == 75
    assert set(queue.items.values_list("free_slot_count", "unfilled_slot_count")) == {(0, 0)}


def test_concurrent_duplicate_submissions_store_one_label(transactional_db, access, make_run):
    queue = make_queue(access, make_run(outputs=1))
    tabs = [RaterClient(access, queue) for _ in range(4)]
    assignments = run_concurrently([tab.lease_next for tab in tabs])
    responses = run_concurrently([lambda tab=tab: tab.submit_labels(assignments[0]) for tab in tabs])
    assert {assignment["id"] for assignment in assignments} == {assignments[0]["id"]}
    assert ({response.status_code for response in responses}, get_stored_scores()) == ({200}, [4] * 4)


def test_lease_and_submit_cost_is_independent_of_the_raters_label_count(access, make_run):
    if connection.vendor != "sqlite":
        pytest.skip("It counts the steps of SQLite's virtual machine.")
    rater_client = RaterClient(access, make_queue(access, make_run(outputs=5)))

    def count_steps():
        counted = []
        connection.connection.set_progress_handler(lambda: counted.append(1), 10)
        rater_client.submit_labels(rater_client.lease_next())
        connection.connection.set_progress_handler(None, 0)
        return len(counted)

    before = count_steps()
    Label.objects.bulk_create(
        Label(**row) for row in list(Label.objects.values("item_id", "criterion_id", "rater_id", "score")) * 500
    )
    assert count_steps() < 2 * before
