"""Exposure follows an item's content across the runs of a project."""

import pytest

from calibration.blinding import find_hidden_items
from cases.exposures import has_seen_judge_score, record_item_exposures, record_run_exposure
from labeling.queues.sampling import QueueRequest, sample_queue
from tests.calibration.evidence.test_selection import build_sheet


@pytest.fixture
def runs(access):
    """The first four of the second run's six items repeat the first run."""
    scored_datasets = {"first": build_sheet(4), "second": build_sheet(6)}
    for name, scored_dataset in scored_datasets.items():
        scored_dataset.labels = []
        scored_dataset.store_run(access, name)
    return [scored_dataset.run for scored_dataset in scored_datasets.values()]


def list_exposed_keys(user, run):
    return [item.key for item in run.items.order_by("key") if has_seen_judge_score(user, item)]


def test_item_exposure_covers_identical_content(access, runs, member):
    record_item_exposures(access, [runs[0].items.get(key="o1").pk])

    assert list_exposed_keys(access.user, runs[1]) == ["o1"]
    assert list_exposed_keys(member("rater").user, runs[1]) == []


def test_run_exposure_covers_identical_content(access, runs):
    record_run_exposure(access, runs[0])

    assert list_exposed_keys(access.user, runs[1]) == ["o0", "o1", "o2", "o3"]


def test_scores_are_hidden_while_identical_content_awaits_a_label(access, runs):
    item_ids = [runs[1].items.get(key="o1").pk]
    sample_queue(access, QueueRequest(runs=["second"], rubric="quality", size=0, item_ids=item_ids))

    assert find_hidden_items(access, runs[0].items.values_list("pk", flat=True)) == {runs[0].items.get(key="o1").pk}
    assert list_exposed_keys(access.user, runs[1]) == ["o0", "o2", "o3"]
