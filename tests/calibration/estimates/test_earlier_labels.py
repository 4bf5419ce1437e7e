"""A random queue draws from all of a run, so it meets labels that someone chose before it."""

import json
from itertools import pairwise

import numpy as np
import pytest
from django.db import transaction

from calibration.estimates.estimators import estimate_criterion
from calibration.estimates.selectors import load_criterion_data, load_estimation_data
from calibration.evidence.selectors import load_labelled_evidence
from labeling.models import Draw, Label
from labeling.queues.sampling import QueueRequest, sample_queue
from labeling.queues.services import delete_queue
from tests.calibration.estimates.support import add_leniency, add_numbered_outputs, draw_pass_fail, label_queue
from tests.labeling.support import RaterClient
from tests.support.scored_dataset import ScoredDataset

PEOPLE = draw_pass_fail(120, 0.7)


@pytest.fixture(params=[[], ["kind"]], ids=["on every criterion", "on one of two"])
def run(access, request):
    """Only its failures have labels."""
    failures = [score if score == "fail" else None for score in PEOPLE]
    dataset = add_numbered_outputs(ScoredDataset({"ann": failures}, {"judge": add_leniency(PEOPLE, 0.3)}))
    criteria = dataset.rubric["criteria"]
    criteria += [criteria[0] | {"id": key, "question": "Is it kind?"} for key in request.param]
    dataset.store_run(access)
    return dataset.run


def create_random_queue(access, run, seed=1):
    rubric = access.project.rubrics.get().name
    return sample_queue(access, QueueRequest(runs=[run.name], rubric=rubric, size=50, seed=seed))


def load_data(run, key="good"):
    return load_criterion_data(run, run.project.criteria.get(key=key))


def compute_random_pass_rate(run):
    """In the labels on which a gate decides whether to believe the judge."""
    [evidence] = load_labelled_evidence(run.project, None, [run.project.criteria.get(key="good").pk], None)
    return np.average(evidence.mean[evidence.random], weights=evidence.weights[evidence.random])


def test_estimate_ignores_picked_labels_when_queue_is_unlabelled(access, run):
    queue = create_random_queue(access, run)
    result = estimate_criterion(load_data(run))

    assert (result.basis, result.corrected.value) == ("raw", None)
    assert not load_data(run).evidence.random.any()
    delete_queue(access, queue)
    assert not Draw.objects.exists()


def test_estimate_weights_picked_labels_as_own_stratum(access, run):
    queue = create_random_queue(access, run)
    rater = RaterClient(access, queue)
    for _ in range(12):
        assignment = rater.lease_next()
        number = int(assignment["content"]["outputs"][0]["text"].split()[-1])
        assert rater.submit_labels(assignment, PEOPLE[number]).status_code == 200
    assert estimate_criterion(load_data(run)).corrected.value == pytest.approx(0.7, abs=0.1)
    label_queue(access, queue.pk, PEOPLE)
    assert estimate_criterion(load_data(run)).corrected.value == pytest.approx(0.7, abs=0.03)
    assert compute_random_pass_rate(run) == pytest.approx(0.7, abs=0.1)


def test_estimate_is_unbiased_by_picked_labels(access, run):
    rater, means_by_label_count = Label.objects.first().rater, {15: [], 50: []}
    score = {item.pk: float(PEOPLE[int(item.key[1:])] == "pass") for item in run.items.all()}
    for seed in range(1, 21):
        with transaction.atomic():
            queue = create_random_queue(access, run, seed)
            item_ids = list(queue.items.order_by("pk").values_list("item", flat=True))
            for start, end in pairwise([0, *means_by_label_count]):
                Label.objects.bulk_create(
                    Label(item_id=item, criterion=criterion, rater=rater, score=score[item], blind=True)
                    for item in item_ids[start:end]
                    for criterion in queue.criteria
                )
                data = load_estimation_data(run, [criterion.pk for criterion in queue.criteria])
                samples = [each.scored_sample for each in data.values()]
                means = [np.average(sample.values, weights=sample.weights) for sample in samples]
                means_by_label_count[end].append([compute_random_pass_rate(run), *means])
            transaction.set_rollback(True)
    for means in means_by_label_count.values():
        assert np.mean(means, axis=0) == pytest.approx(0.7, abs=0.05)


@pytest.mark.django_db(transaction=True)
def test_export_preserves_prelabelled_stratum_when_queue_is_incomplete(access, run, cli, tmp_path):
    rater = RaterClient(access, create_random_queue(access, run))
    for _ in range(12):
        assert rater.submit_labels(rater.lease_next(), "pass").status_code == 200
    arguments = []
    for name in ("labels", "judgments"):
        (tmp_path / f"{name}.csv").write_text(cli("export", name, "--run", "run").stdout)
        arguments += [f"--{name}", tmp_path / f"{name}.csv"]
    result = json.loads(cli("estimate", *arguments, "--json").stdout)["criteria"][0]
    stored = load_data(run)
    assert result["labels_only"]["value"] == pytest.approx(estimate_criterion(stored).labels_only.value)
    judge = json.loads(cli("agreement", *arguments, "--json").stdout)["criteria"][0]["judges"][0]
    assert 12 <= judge["random_items"] == stored.evidence.random.sum() < 20
