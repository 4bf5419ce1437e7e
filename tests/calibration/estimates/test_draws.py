"""A draw is a sample only for the criteria that it asked."""

import json

import pytest

from calibration.agreement.label_requests import AdditionalLabelsRequest, queue_additional_labels
from calibration.agreement.selectors import compute_project_agreement
from calibration.estimates.selectors import estimate_run
from calibration.sampling_plans.round_sizes import PlanState
from calibration.sampling_plans.selectors import get_plan_status
from calibration.sampling_plans.services import PlanGoal, start_plan
from evalcore.rubric_spec import RubricSpec
from judging.models import JudgeVersion
from labeling.queues.sampling import QueueRequest, sample_queue
from labeling.queues.services import QueueUpdate, apply_queue_update
from rubrics.services import store_rubric
from tests.calibration.estimates.support import draw_pass_fail, sample_scores
from tests.support.scored_dataset import ScoredDataset, build_score_rows

PEOPLE = draw_pass_fail(200, 0.6)


@pytest.fixture
def dataset(access):
    dataset = ScoredDataset({}, {"judge": PEOPLE})
    good = dataset.rubric["criteria"][0]
    dataset.rubric["criteria"].append(good | {"id": "kind", "question": "Is it kind?"})
    dataset.store_run(access)
    return dataset


def create_queue_for_kind(access, dataset):
    store_rubric(access.project, RubricSpec.parse({"name": "other", "criteria": dataset.rubric["criteria"][1:]}))
    return sample_queue(access, QueueRequest(runs=["run"], rubric="other", size=100, seed=1))


def test_draw_does_not_cover_other_criteria_when_queue_is_deleted(access, dataset):
    create_queue_for_kind(access, dataset).delete()
    dataset.import_rows(
        access, "labels", build_score_rows([score if score == "fail" else None for score in PEOPLE], rater="ann")
    )
    assert estimate_run(dataset.run).criteria[0].basis == "raw"
    assert compute_project_agreement(access.project).criteria[0].judges[0].random_items == 0


def test_draw_covers_criterion_added_to_its_queue(access, dataset):
    queue = create_queue_for_kind(access, dataset)
    drawn = set(queue.items.values_list("item__key", flat=True))
    dataset.import_rows(
        access, "labels", [row for row in build_score_rows(PEOPLE, rater="ann") if row["output_id"] in drawn]
    )
    assert estimate_run(dataset.run).criteria[0].basis == "raw"
    both = store_rubric(access.project, RubricSpec.parse(dataset.rubric | {"name": "other"}))
    apply_queue_update(queue, QueueUpdate(rubric_version_id=both.pk))
    queue.delete()
    assert estimate_run(dataset.run).criteria[0].labels == 100


@pytest.mark.django_db(transaction=True)
def test_declared_sample_covers_only_criteria_of_its_file(access, dataset, cli, tmp_path):
    labels = build_score_rows(sample_scores(PEOPLE, 50), rater="ann")
    dataset.import_rows(access, "labels", labels, sample="random")
    kind = [row | {"criterion": "kind"} for row in labels]
    dataset.import_rows(access, "labels", kind)
    assert [each.labels for each in estimate_run(dataset.run).criteria] == [50, 0]
    arguments = []
    for name in ("labels", "judgments"):
        (tmp_path / f"{name}.csv").write_text(cli("export", name, "--run", "run").stdout)
        arguments += [f"--{name}", tmp_path / f"{name}.csv"]
    assert [each["labels"] for each in json.loads(cli("estimate", *arguments, "--json").stdout)["criteria"]] == [50, 0]
    dataset.import_rows(access, "labels", kind, sample="random")
    assert [each.labels for each in estimate_run(dataset.run).criteria] == [50, 50]


def test_draw_excludes_erased_items(access, dataset):
    dataset.run.items.filter(pk__gt=dataset.run.items.order_by("pk")[59].pk).update(erased=True)
    criterion, version = dataset.run.judgment_sets.values_list("criterion", "version").get()
    planned = start_plan(access, dataset.run, PlanGoal(labels=30)).rounds.get()
    more = queue_additional_labels(
        access, JudgeVersion.objects.get(pk=version), AdditionalLabelsRequest(criterion_id=criterion, count=20)
    )
    assert (planned.items.count(), more.items.count()) == (30, 20)


def test_plan_status_updates_when_items_are_erased(access, dataset):
    plan = start_plan(access, dataset.run, PlanGoal(labels=100))
    plan.rounds.update(closed=True)
    assert get_plan_status(access, plan).state is PlanState.NEXT_ROUND
    dataset.run.items.update(erased=True)
    assert get_plan_status(access, plan).state is PlanState.NOTHING_LEFT
