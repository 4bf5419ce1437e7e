"""Moving a queue between rubric versions."""

import pytest

from labeling.queues.services import QueueUpdate, apply_queue_update
from rubrics.services import store_rubric
from tests.labeling.support import RaterClient, make_queue, reword_criterion


@pytest.fixture
def queue(access, make_run):
    return make_queue(access, make_run(outputs=3))


@pytest.fixture
def versions(project, queue):
    return queue.rubric_version, store_rubric(project, reword_criterion(queue.rubric_version.spec))


def move_queue(queue, version):
    return apply_queue_update(queue, QueueUpdate(rubric_version_id=version.pk))


def get_slot_counts(queue):
    """Return the sorted `(total, free, unfilled)` of the items, after checking them against the assignments."""
    for queue_item in queue.items.all():
        states = list(queue_item.assignments.values_list("state", flat=True))
        assert queue_item.unfilled_slot_count == queue_item.slot_count - states.count("done")
        assert queue_item.free_slot_count == queue_item.unfilled_slot_count - states.count("leased")
    return sorted(queue.items.values_list("slot_count", "free_slot_count", "unfilled_slot_count"))


@pytest.mark.parametrize("change", ["remove", "demote"])
@pytest.mark.parametrize("is_before_move", [True, False])
def test_items_of_an_inactive_rater_are_not_reserved(access, member, queue, versions, change, is_before_move):
    rater = member("rater")
    RaterClient(rater, queue).label_all()
    if not is_before_move:
        queue = move_queue(queue, versions[1])
    memberships = rater.user.memberships.all()
    memberships.delete() if change == "remove" else memberships.update(role="viewer")
    if is_before_move:
        queue = move_queue(queue, versions[1])
        assert get_slot_counts(queue) == [(1, 1, 1)] * 3
    assert len(RaterClient(access, queue).label_all()) == 3
    assert get_slot_counts(queue) == [(1, 0, 0)] * 3


def test_items_of_an_active_rater_are_reserved(access, member, queue, versions):
    RaterClient(member("rater"), queue).label_all()
    assert RaterClient(access, move_queue(queue, versions[1])).lease_next() is None
    assert get_slot_counts(queue) == [(1, 0, 1)] * 3


@pytest.mark.parametrize("relabelled_count", [0, 1, 3])
def test_returning_to_a_version_asks_only_for_missing_answers(access, queue, versions, relabelled_count):
    RaterClient(access, queue).label_all()
    rater_client = RaterClient(access, move_queue(queue, versions[1]))
    for _ in range(relabelled_count):
        rater_client.submit_labels(rater_client.lease_next())
    assert RaterClient(access, move_queue(queue, versions[0])).lease_next() is None
    assert get_slot_counts(queue) == [(1, 0, 0)] * 3
    assert len(RaterClient(access, move_queue(queue, versions[1])).label_all()) == 3 - relabelled_count


def test_returning_to_a_version_restores_a_removed_raters_answers(access, member, queue, versions):
    rater = member("rater")
    RaterClient(rater, queue).label_all()
    rater.user.memberships.all().delete()
    RaterClient(access, move_queue(queue, versions[1])).label_all()
    assert RaterClient(access, move_queue(queue, versions[0])).lease_next() is None
    assert get_slot_counts(queue) == [(1, 0, 0)] * 3


def test_dropping_the_unanswered_criterion_completes_the_assignments(access, project, queue, versions):
    RaterClient(access, queue).label_all()
    move_queue(queue, versions[1])
    content = versions[1].spec.model_dump(mode="json")
    content["criteria"] = [criterion for criterion in content["criteria"] if criterion["id"] != "tone"]
    version = store_rubric(project, type(versions[1].spec).parse(content))
    assert RaterClient(access, move_queue(queue, version)).lease_next() is None
