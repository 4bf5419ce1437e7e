from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import fields

import numpy as np
import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from calibration.estimates.result_cache import store_results
from calibration.evidence import array_cache
from calibration.evidence.row_arrays import read_items
from calibration.evidence.selectors import load_run_evidence
from calibration.models import CachedResult, JudgmentArrayCache
from cases.models import Run
from evalcore.schema import ResponseSchema
from ingestion.imports import services
from judging import storage
from judging.models import JudgeRun
from judging.storage import JudgmentRecord, store_judgment_records
from tests.judging.support import make_judge
from tests.support.scored_dataset import ScoredDataset, draw_true_scores


def capture_judgment_queries(run):
    """Return the queries on the judgment table that loading the evidence of `run` executes."""
    with CaptureQueriesContext(connection) as queries:
        load_run_evidence(run, run.project.criteria.values_list("pk", flat=True))
    return [query for query in queries if 'FROM "judging_judgment" ' in query["sql"]]


@pytest.fixture
def store_and_load(project, make_run):
    """Return a function that stores judgments as a worker does, and returns item means and the row count."""
    run, version = make_run(), make_judge(project)
    judge_run = JudgeRun.objects.create(project=project, version=version, criterion_count=1)
    items, criterion = list(run.items.order_by("pk")), version.rubric_version.criteria[0]

    def store_judgments(*judgments):
        rows = [JudgmentRecord(items[n].pk, criterion.pk, *rest) for n, *rest in judgments]
        with transaction.atomic():
            store_judgment_records(judge_run, rows)
        [judge_scores] = load_run_evidence(run, [criterion.pk])[1][criterion.pk]
        return np.nan_to_num(judge_scores.mean[:2], nan=-1).tolist(), len(judge_scores.rows.item)

    return store_judgments


def test_judgment_cache_reads_only_new_rows_when_job_is_running(store_and_load, monkeypatch):
    assert store_and_load((1, 0, "", "unreadable"), (0, 0, "", "scored", 1)) == ([1, -1], 2)
    original, read = array_cache.read_judgments, []
    monkeypatch.setattr(array_cache, "read_judgments", lambda *args: read.append(original(*args)) or read[-1])
    assert store_and_load((0, 1, "", "scored", 0)) == ([0.5, -1], 3)
    assert store_and_load((1, 0, "", "scored", 1)) == ([0.5, 1], 3)
    assert [len(table) for table in read] == [1, 1]


def test_judgment_cache_is_complete_when_jobs_commit_concurrently(transactional_db, project, make_run):
    """On PostgreSQL, a row with a lower id could otherwise commit after `last_id` has passed it."""
    run, version = make_run(), make_judge(project)
    items, criterion = list(run.items.order_by("pk")), version.rubric_version.criteria[0]
    jobs = [JudgeRun.objects.create(project=project, version=version, criterion_count=1) for _ in range(2)]

    def store_judgment(job, item):
        store_judgment_records(job, [JudgmentRecord(item.pk, criterion.pk, 0, "", "scored", 1)])

    def count_judgments():
        return [len(each.rows.item) for each in load_run_evidence(run, [criterion.pk])[1][criterion.pk]]

    def store_concurrently():
        try:
            with transaction.atomic():
                store_judgment(jobs[1], items[1])
            count_judgments()
        finally:
            connection.close()

    original = storage.bump_judgment_revisions
    with ThreadPoolExecutor(1) as pool, pytest.MonkeyPatch.context() as patch:

        def delay_commit(*args):
            patch.undo()
            futures.append(pool.submit(store_concurrently))
            wait(futures, timeout=0.5)
            original(*args)

        futures = []
        patch.setattr(storage, "bump_judgment_revisions", delay_commit)
        with transaction.atomic():
            store_judgment(jobs[0], items[0])
    futures[0].result()
    assert count_judgments() == [2]


@pytest.mark.parametrize("prefix", ["o", "c"])
def test_item_cache_round_trips_all_columns(access, prefix):
    ids = [f"{prefix}{n}" for n in range(300)]
    dataset = ScoredDataset(
        {}, {"j": [None] * 300}, output_id=ids, category=["é\nx", "", "é"] * 100, system=["a", "b"] * 150
    )
    dataset.store_run(access)
    array_cache.load_item_arrays(dataset.run)
    cached, read = (array_cache.load_item_arrays(dataset.run), read_items(access.project, dataset.run.items.all()))
    for field in fields(read):
        cached_column, expected_column = (getattr(items, field.name) for items in (cached, read))
        np.testing.assert_equal(
            getattr(cached_column, "__dict__", cached_column), getattr(expected_column, "__dict__", expected_column)
        )


def test_cache_is_warmed_and_invalidated_when_cache_version_changes(access, monkeypatch):
    small, large = (ScoredDataset({}, {"j": draw_true_scores(3)}), ScoredDataset({}, {"j": draw_true_scores(30)}))
    monkeypatch.setattr(services, "_MIN_ROW_COUNT_TO_CACHE", 30)
    large.store_run(access, "large")
    assert not capture_judgment_queries(large.run)
    small.store_run(access, "small")
    array_cache.warm_array_caches()
    assert not capture_judgment_queries(small.run)
    monkeypatch.setattr(array_cache, "get_cache_version", lambda: "the next release")
    assert capture_judgment_queries(small.run)


def test_cache_stores_nothing_when_run_is_deleted_during_read(transactional_db, access):
    dataset = ScoredDataset({}, {"j": draw_true_scores(20)})
    dataset.store_run(access)
    items, sets = (array_cache.load_item_arrays(dataset.run), list(dataset.run.judgment_sets.select_related("version")))
    Run.objects.filter(pk=dataset.run.pk).delete()

    assert [len(each.item) for each in array_cache.load_judgment_arrays(items, sets)] == [0]
    store_results("result", dataset.run, "key", {1: ResponseSchema()})
    assert not JudgmentArrayCache.objects.exists() and not CachedResult.objects.exists()
