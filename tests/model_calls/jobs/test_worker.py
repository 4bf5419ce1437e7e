import os
import subprocess
import sys

import pytest

from evalsite.worker import run_embedded_worker
from judging.lifecycle import start_judging
from model_calls.jobs import worker
from model_calls.jobs.heartbeat import get_live_workers
from model_calls.jobs.tasks import embedded_worker_started
from model_calls.models import Job
from tests.judging.support import count_states, make_judge, wait_until
lazy from evalsite.celery import run_job as task

periodic_runs = []


def record_periodic_run():
    periodic_runs.append(1)


@pytest.mark.process
def test_celery_ignores_celery_environment_and_verifies_certificate(tmp_path):
    celery_env = {"CELERY_BROKER_URL": "memory://theirs", "CELERY_CONFIG_MODULE": "their.settings"}
    base_env = {name: value for name, value in os.environ.items() if not name.startswith("EVALSITE_")}
    script = "from evalsite.celery import app; c = app.connection(); print(c.port, c.ssl['ssl_cert_reqs'].name)"
    env = base_env | celery_env | {"EVALSITE_HOME": str(tmp_path), "EVALSITE_REDIS_URL": "rediss://127.0.0.1:1"}
    stdout = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)  # connects to nothing
    assert stdout.split() == ["1", "CERT_REQUIRED"]


@pytest.mark.usefixtures("transactional_db")
def test_embedded_worker_runs_job_once_when_message_is_repeated(standin, project, make_run, monkeypatch, settings):

    monkeypatch.setattr(worker.JobWorker, "_start_runnable_jobs", lambda self: None)
    settings.PERIODIC_TASKS = {f"{__name__}.record_periodic_run": 3600}
    standin.latency = 0.05
    with run_embedded_worker():
        embedded_worker_started.wait(60)
        judge_run = start_judging(make_judge(project), make_run(outputs=40))
        wait_until(lambda: standin.calls)
        task.delay(judge_run.job_id)
        wait_until(lambda: Job.objects.get().state == "done")
        task.delay(judge_run.job_id)
        wait_until(lambda: periodic_runs)
        worker._start_periodic_tasks()
        assert get_live_workers().count() == 1
    assert (count_states(), standin.calls, periodic_runs, get_live_workers().count()) == ({"scored": 40}, 40, [1], 0)


def test_worker_keeps_polling_after_exception(transactional_db, monkeypatch, settings):
    polls, settings.PERIODIC_TASKS = [], {}
    monkeypatch.setattr(worker, "JOB_POLL_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(worker.JobWorker, "_start_runnable_jobs", lambda self: 1 / len(polls.append(1) or ""))
    job_worker = worker.JobWorker()
    job_worker.start()
    wait_until(lambda: len(polls) > 1)
    job_worker.stop()
