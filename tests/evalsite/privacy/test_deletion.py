"""Deleting runs and datasets while they are in use."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection

from cases.models import Dataset, Item, JudgeScoreExposure, Run
from evalweb.deletion import purge_rows
from judging.erasure import discard_orphaned_jobs
from judging.lifecycle import start_judging
from model_calls.jobs import batch_runner
from model_calls.jobs.execution import run_job
from model_calls.models import Call, DailySpend, Job, JobState, PendingCall
from projects.models import Project
from projects.tasks import delete_expired_records
from reporting.runs import services
from testkit.routes import list_project_routes
from tests.judging.support import finish_judge_run, make_judge, wait_until
from tests.support.erasure import API, find_columns_containing
from tests.support.members import make_api_client
from tests.support.seeded_project import SeededProject


def test_run_deletion_stops_judging_and_charges_calls_in_flight(
    transactional_db, standin, api, project, make_run, caplog
):
    run, is_deleted = make_run(outputs=200), threading.Event()
    standin.answer = lambda request: is_deleted.wait(30) and request.build_verdict("pass")
    job_id = start_judging(make_judge(project), run, concurrency=2).job_id

    def run_worker():
        with closing(connection):
            run_job(job_id)

    with ThreadPoolExecutor() as pool:
        worker = pool.submit(run_worker)
        wait_until(lambda: standin.calls)
        assert api.delete(f"{API}/runs/{run.id}/").status_code == 204
        is_deleted.set()
    worker.result()

    assert standin.calls < 30
    assert DailySpend.objects.get().usd > 0
    assert (find_columns_containing("Answer"), [record for record in caplog.records if record.exc_info]) == (set(), [])
    discard_orphaned_jobs()
    assert not Job.objects.exists()


def test_run_deletion_cancels_the_provider_batch(standin, api, project, make_run, monkeypatch):
    monkeypatch.setattr(batch_runner, "MIN_POLL_INTERVAL", timedelta(0))
    monkeypatch.setattr(batch_runner, "MAX_POLL_INTERVAL", timedelta(0))
    run, standin.batches_end = make_run(), False
    job_id = start_judging(make_judge(project), run, use_batches=True).job_id
    run_job(job_id)

    api.delete(f"{API}/runs/{run.id}/")
    run_job(job_id)

    assert Job.objects.get().batches.get().cancelled
    standin.batches_end = True
    run_job(job_id)
    discard_orphaned_jobs()
    assert (Job.objects.count(), Call.objects.count()) == (0, 0)


def test_project_deletion_cancels_the_provider_batch(standin, api, project, make_run, monkeypatch):
    monkeypatch.setattr(batch_runner, "MIN_POLL_INTERVAL", timedelta(0))
    monkeypatch.setattr(batch_runner, "MAX_POLL_INTERVAL", timedelta(0))
    run, standin.batches_end = make_run(), False
    job_id = start_judging(make_judge(project), run, use_batches=True).job_id
    run_job(job_id)

    assert api.delete(f"{API}/?confirm=default").status_code == 204
    assert find_columns_containing("Answer") == set()
    run_job(job_id)

    assert Job.objects.get().batches.get().cancelled
    standin.batches_end = True
    run_job(job_id)
    delete_expired_records()
    assert (Project.objects.count(), Job.objects.count(), Call.objects.count()) == (0, 0, 0)


def test_run_deletion_lets_a_job_over_several_runs_finish(api, project, make_run):
    deleted, _ = make_run("deleted"), make_run("kept")
    item_ids = list(Item.objects.values_list("pk", flat=True))
    judge_run = start_judging(make_judge(project, model="demo"), item_ids=item_ids)

    api.delete(f"{API}/runs/{deleted.id}/")

    progress = finish_judge_run(judge_run)
    assert (progress.state, progress.scored) == ("done", 5)


def test_interrupted_run_deletion_leaves_no_work_for_raters_or_judges(access, monkeypatch):
    world = SeededProject(access)
    run = Run.objects.get(name="second")
    start_judging(make_judge(access.project, model="demo"), run)
    monkeypatch.setattr(services, "purge_rows", lambda rows: None)

    services.delete_run(access, run, "second")

    assert world.api.get(f"{API}/assignments/{world.ids['assignment_id']}/").status_code == 404
    assert world.post(f"queues/{world.ids['queue_id']}/next/")["assignments"] == []
    assert not PendingCall.objects.exists()
    assert not Job.objects.filter(state=JobState.RUNNING).exists()


def test_purge_deletes_a_dependent_row_that_is_added_meanwhile(transactional_db, access, make_run):
    run, inserted = make_run(), []

    def insert_before_delete(execute, sql, *arguments):
        if sql.startswith(f'DELETE FROM "{Item._meta.db_table}"') and not inserted:
            inserted.append(JudgeScoreExposure.objects.create(user=access.user, item=run.items.first()))
        return execute(sql, *arguments)

    with connection.execute_wrapper(insert_before_delete):
        purge_rows(Run.objects.all())

    assert (len(inserted), Run.with_hidden.count(), JudgeScoreExposure.objects.count()) == (1, 0, 0)


def test_dataset_deletion_removes_its_text_and_breaks_no_page(access, web):
    world = SeededProject(access)
    url = f"/p/default/datasets/{world.ids['dataset_id']}/delete/"
    assert "30 cases, 2 runs with 61 labels" in web.get(url).text
    assert web.post(url, {"confirm": "other"}).status_code == 409

    assert web.post(url, {"confirm": "tasks"}).status_code == 302
    for dataset in Dataset.objects.all():
        assert world.api.delete(f"{API}/datasets/{dataset.pk}/?confirm={dataset.name}").status_code == 204

    connection.check_constraints()
    assert find_columns_containing(f"{world.get_marker()}c") == set()
    for route in list_project_routes():
        if "GET" in route.rule:
            assert (world.api if route.is_api else web).get(route.build_url(world.ids)).status_code < 500, route


@pytest.mark.parametrize(("privacy", "expected_status"), [("internal", 204), ("restricted", 403)])
def test_editor_deletes_a_dataset_unless_it_is_restricted(member, project, privacy, expected_status):
    dataset = project.datasets.create(name="empty", privacy=privacy)

    assert make_api_client(member("editor")).delete(f"{API}/datasets/{dataset.pk}/").status_code == expected_status
