import pytest

from cases.models import ImportBatch
from evalcore.rubric_spec import CriterionSpec
from labeling.levels import build_level_choices
from labeling.models import Label, Queue, Rater
from labeling.raters import get_or_create_rater
from labeling.selectors import filter_current_labels, get_current_labels
from rubrics.services import store_rubric
from tests.labeling.support import (
    API,
    CRITERIA,
    RaterClient,
    build_pair_rows,
    expire_leases,
    get_stored_scores,
    make_queue,
    reword_criterion,
)

FOURS = dict.fromkeys(CRITERIA, 4)


@pytest.fixture
def rater_client(access, member, make_run):
    return RaterClient(member("rater"), make_queue(access, make_run()))


def test_correction_appends_only_the_changed_labels(rater_client):
    assignment = rater_client.lease_next()
    rater_client.submit_labels(assignment, FOURS)
    rater_client.submit_labels(assignment, FOURS | {"tone": 2})
    assert get_stored_scores() == [4, 4, 4, 4, 2]
    assert sorted(label.score for label in filter_current_labels(Label.objects.all())) == [2, 4, 4, 4]
    assert rater_client.api.get(f"{API}/assignments/{assignment['id']}/").json()["scores"]["tone"] == "2"


def test_submission_is_rejected_when_its_revision_is_stale(rater_client):
    assignment = rater_client.lease_next()
    rater_client.submit_labels(assignment, 2, revision=2)
    assert rater_client.submit_labels(assignment, 5, revision=1).status_code == 409
    assert get_stored_scores() == [2] * 4


def test_not_applicable_is_stored_without_a_score(rater_client):
    rater_client.submit_labels(rater_client.lease_next(), FOURS | {"tone": None})
    label = Label.objects.get(criterion__key="tone")
    assert (label.state, label.score) == ("not_applicable", None)


@pytest.mark.parametrize(
    ("scores", "field"),
    [
        (FOURS | {"persuasion": 9}, "scores.persuasion"),
        (FOURS | {"tone": 3.5}, "scores.tone"),
        (FOURS | {"tone": ""}, "scores.tone"),
        (FOURS | {"humour": 3}, "scores.humour"),
        ({"clarity": 4, "tone": 4, "relevance": 4}, "scores.persuasion"),
    ],
)
def test_invalid_score_names_its_field_and_stores_nothing(rater_client, scores, field):
    response = rater_client.submit_labels(rater_client.lease_next(), scores)
    assert (response.status_code, response.json()["error"]["problems"][0]["field"]) == (400, field)
    assert not get_stored_scores()


def test_assignment_is_accessible_only_to_its_rater(access, rater_client):
    assignment, other = rater_client.lease_next(), RaterClient(access, rater_client.queue)
    responses = [
        other.submit_labels(assignment),
        other.skip_assignment(assignment),
        other.api.get(f"{API}/assignments/{assignment['id']}/"),
    ]
    assert {(response.status_code, response.json()["error"]["message"]) for response in responses} == {
        (404, "This item was not assigned to you.")
    }


def test_skipped_item_can_be_labelled_but_not_the_reverse(rater_client):
    assignment = rater_client.lease_next()
    rater_client.skip_assignment(assignment)
    assert rater_client.submit_labels(assignment).json()["state"] == "done"
    assert rater_client.skip_assignment(assignment).status_code == 409
    assert rater_client.queue.items.filter(unfilled_slot_count=0, free_slot_count=0).count() == 1


def test_rubric_change_reopens_only_the_changed_criterion(project, api, rater_client):
    done = rater_client.lease_next()
    rater_client.submit_labels(done)
    leased = rater_client.lease_next()
    version = store_rubric(project, reword_criterion(rater_client.queue.rubric_version.spec))
    api.patch(f"{API}/queues/{rater_client.queue.pk}/", {"rubric_version_id": version.pk})

    stale = rater_client.submit_labels(leased)
    assert (stale.status_code, "rubric has changed" in stale.json()["error"]["message"]) == (409, True)
    reopened = rater_client.lease_next()
    assert (reopened["id"], sorted(reopened["scores"])) == (done["id"], ["clarity", "persuasion", "relevance"])
    rater_client.submit_labels(reopened, FOURS | {"tone": 1}, rubric_version_id=version.pk)
    assert get_stored_scores() == [4, 4, 4, 4, 1]


def test_outdated_answer_is_stored_when_its_item_was_reassigned(project, api, rater_client, member):
    assignment, old_version = rater_client.lease_next(), rater_client.queue.rubric_version
    new_version = store_rubric(project, reword_criterion(old_version.spec))
    api.patch(f"{API}/queues/{rater_client.queue.pk}/", {"rubric_version_id": new_version.pk})
    expire_leases()
    RaterClient(member("rater"), Queue.objects.get()).label_all()
    slot_counts = list(
        rater_client.queue.items.order_by("pk").values_list("slot_count", "free_slot_count", "unfilled_slot_count")
    )

    for _ in range(2):
        assert rater_client.submit_labels(assignment, dict.fromkeys(CRITERIA, 1)).status_code == 200
    assert [label.criterion for label in Label.objects.filter(score=1).order_by("pk")] == old_version.criteria
    assert (
        list(
            rater_client.queue.items.order_by("pk").values_list("slot_count", "free_slot_count", "unfilled_slot_count")
        )
        == slot_counts
    )


def test_pairs_are_shown_in_both_orders_and_stored_unswapped(access, make_run):
    pair_client = RaterClient(access, make_queue(access, make_run(outputs=build_pair_rows(30)), "side-by-side"))
    first_shown = pair_client.label_all(lambda text: "a" if text.startswith("good") else "b")
    assert {text.split()[0] for text in first_shown} == {"good", "poor"}
    assert get_stored_scores() == [1.0] * 30
    assert Label.objects.filter(swapped=True).count() == sum("poor" in text for text in first_shown)
    swapped = pair_client.queue.assignments.filter(swapped=True).first()
    assert pair_client.api.get(f"{API}/assignments/{swapped.pk}/").json()["scores"] == {"preference": "b"}


def test_member_gets_a_new_rater_when_an_imported_one_has_the_name(project, member):
    imported = Rater.objects.create(project=project, name="sam")
    rater = get_or_create_rater(member("rater", "sam"))
    assert (rater != imported, rater.name) == (True, "sam (2)")


@pytest.mark.parametrize(
    ("scale", "values", "keys"),
    [
        ("ordinal", ["0", "1", "2"], {"0": "0", "1": "1", "2": "2"}),
        ("ordinal", ["3", "2", "1"], {"3": "3", "2": "2", "1": "1"}),
        ("binary", ["fail", "pass"], {"1": "fail", "2": "pass"}),
        ("pairwise", ["b", "tie", "a"], {"1": "a", "2": "tie", "3": "b"}),
    ],
)
def test_level_choices_have_the_expected_keys(scale, values, keys):
    criterion = CriterionSpec(id="c", question="?", scale=scale, levels=[{"value": value} for value in values])
    assert {choice.key: choice.value for choice in build_level_choices(criterion)} == keys


def test_current_labels_exclude_unpublished_batches(project, rater_client):
    rater_client.submit_labels(rater_client.lease_next())
    label = Label.objects.get(criterion__key="tone")
    for published, expected_count in [(True, 4), (False, 3)]:
        label.batch = ImportBatch.with_hidden.create(project=project, published=published)
        label.save()
        assert len(get_current_labels(label.rater_id, label.item_id)) == expected_count
