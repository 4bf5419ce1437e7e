"""Workers that share a job's calls and slots, and a project's budget."""

import threading
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from judging.lifecycle import start_judging
from model_calls.jobs.budget import CallPrice, get_daily_spend
from model_calls.jobs.execution import run_job, run_job_to_completion
from model_calls.jobs.leases import LeaseManager, LeaseUsage
from model_calls.models import Call, Job, Lease, PendingCall
from tests.judging.support import CALL_USD, MAX_CALL_USD, count_states, make_judge

IDLE = LeaseUsage(0, 0)


def renew_lease(lease_manager, usage=IDLE):
    return lease_manager.renew_lease(
        8, usage, 1000, CallPrice(1, is_unpriced=False), get_daily_spend(lease_manager.job.project)
    )


def test_renew_lease_transfers_slots_and_budget_only_after_release(project, make_run):
    job = start_judging(make_judge(project), make_run()).job
    first = LeaseManager(job)
    assert renew_lease(first)[:2] == (8, 50)

    second = LeaseManager(job)
    assert renew_lease(first, LeaseUsage(8, 50))[:2] == (4, 25)
    assert renew_lease(second)[:2] == (0, 0)

    renew_lease(first, LeaseUsage(4, 25))
    assert renew_lease(second)[:2] == (4, 25)


def run_jobs_in_threads(*job_ids):
    def run_in_thread(job):
        run_job_to_completion(job)
        connection.close()

    threads = [threading.Thread(target=run_in_thread, args=[Job.objects.get(pk=job_id)]) for job_id in job_ids]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def test_workers_share_concurrency_limit_and_send_each_call_once(transactional_db, standin, project, make_run):
    standin.latency = 0.02
    judge_run = start_judging(make_judge(project), make_run(outputs=300), concurrency=8)
    run_jobs_in_threads(*[judge_run.job_id] * 3)
    assert (count_states(), standin.calls, Call.objects.count()) == ({"scored": 300}, 300, 300)
    assert standin.peak_in_flight <= 8


def test_provider_limit_and_daily_budget_span_jobs(transactional_db, standin, project, make_run, monkeypatch):
    monkeypatch.setenv("EVALSITE_MAX_CONCURRENCY", "4")
    project.daily_budget_usd = "0.20"
    project.save()
    standin.latency, run = 0.02, make_run(outputs=50)
    jobs = [start_judging(make_judge(project, name=name, prompt=name), run).job_id for name in "abc"]
    run_jobs_in_threads(*jobs)
    assert standin.peak_in_flight <= 4
    assert 0.2 - MAX_CALL_USD - CALL_USD < standin.calls * CALL_USD <= 0.2


def test_leased_calls_are_reclaimed_only_after_expiry(standin, project, make_run):
    judge_run = start_judging(make_judge(project), make_run())
    orphaned_lease = Lease.objects.create(job=judge_run.job, slots=2, expires_at=timezone.now() + timedelta(hours=1))
    PendingCall.objects.filter(pk__in=list(PendingCall.objects.all()[:2].values_list("pk", flat=True))).update(
        lease_id=orphaned_lease.pk
    )
    run_job(judge_run.job_id)
    assert count_states() == {"scored": 3}
    Lease.objects.update(expires_at=timezone.now() - timedelta(hours=1))
    run_job(judge_run.job_id)
    assert (count_states(), standin.calls, Lease.objects.count()) == ({"scored": 5}, 5, 0)


def test_runner_stores_no_duplicate_when_lease_has_expired(standin, project, make_run):
    judge_run = start_judging(make_judge(project), make_run(outputs=3))
    standin.latency = 0.5

    def expire_lease_and_rerun():
        if standin.calls == 3:
            standin.latency = 0
            Lease.objects.update(expires_at=timezone.now() - timedelta(hours=1))
            run_job(judge_run.job_id)

    job = run_job_to_completion(judge_run.job, should_stop=expire_lease_and_rerun)
    assert (count_states(), Call.objects.count(), job.succeeded) == ({"scored": 3}, 3, 3)
    assert job.response_count == standin.calls == 6
