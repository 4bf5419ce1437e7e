"""The long-running worker: it polls for runnable jobs, sends heartbeats and starts periodic tasks."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from model_calls.jobs.execution import MAX_CONCURRENT_JOBS, find_runnable_jobs, run_job
from model_calls.jobs.heartbeat import (
    HEARTBEAT_INTERVAL_SECONDS,
    deregister_worker,
    generate_worker_name,
    record_heartbeat,
)
from model_calls.models import PeriodicTaskSchedule
from model_calls.providers.registry import get_configured_providers

logger = logging.getLogger(__name__)

JOB_POLL_INTERVAL_SECONDS = 1


class JobWorker:
    """Runs up to `MAX_CONCURRENT_JOBS` jobs in this process, each in its own thread."""

    def __init__(self) -> None:
        self.name = generate_worker_name()
        self.stop_event = threading.Event()
        self._active_job_ids: set[int] = set()
        self._active_jobs_changed = threading.Condition()

    def start(self) -> None:
        self.stop_event.clear()
        self._polling_thread = threading.Thread(target=self._run_polling_loop, name="job-poll", daemon=True)
        self._polling_thread.start()

    def stop(self) -> None:
        """Start no more calls, store those in flight, and release the rest."""
        self.stop_event.set()
        self._polling_thread.join()
        with self._active_jobs_changed:
            self._active_jobs_changed.wait_for(lambda: not self._active_job_ids)

    def process_job(self, job_id: int) -> None:
        """Run the job, unless it is already active here (as after a duplicate message) or the worker is full."""
        with self._active_jobs_changed:
            is_full = len(self._active_job_ids) >= MAX_CONCURRENT_JOBS
            if is_full or job_id in self._active_job_ids or self.stop_event.is_set():
                return
            self._active_job_ids.add(job_id)
        try:
            with _log_task_errors(f"Job {job_id}"):
                run_job(job_id, should_stop=self.stop_event.is_set)
        finally:
            with self._active_jobs_changed:
                self._active_job_ids.remove(job_id)
                self._active_jobs_changed.notify_all()

    def _run_polling_loop(self) -> None:
        """Polling needs no broker, so jobs continue while Redis is unavailable."""
        next_heartbeat_at = 0.0
        while not self.stop_event.is_set():
            try:
                if time.monotonic() >= next_heartbeat_at:
                    record_heartbeat(self.name, get_configured_providers())
                    _start_periodic_tasks()
                    next_heartbeat_at = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS
                self._start_runnable_jobs()
            except DatabaseError as error:
                logger.warning("Polling for jobs failed with %s.", type(error).__name__)
                connection.close()
            except Exception:  # otherwise the process would keep running without polling
                logger.exception("Polling for jobs failed, and will be retried")
            self.stop_event.wait(JOB_POLL_INTERVAL_SECONDS)
        with suppress(DatabaseError):
            deregister_worker(self.name)
        connection.close()

    def _start_runnable_jobs(self) -> None:
        with self._active_jobs_changed:
            active_job_ids = list(self._active_job_ids)
        runnable_jobs = find_runnable_jobs(get_configured_providers()).exclude(pk__in=active_job_ids)
        free_count = max(MAX_CONCURRENT_JOBS - len(active_job_ids), 0)
        for job_id in runnable_jobs.values_list("pk", flat=True)[:free_count]:
            _start_daemon_thread(self.process_job, job_id)


def _start_periodic_tasks() -> None:
    for task, interval_seconds in settings.PERIODIC_TASKS.items():
        PeriodicTaskSchedule.objects.get_or_create(task=task, defaults={"due_at": Now()})
        due = PeriodicTaskSchedule.objects.filter(task=task, due_at__lte=Now())
        if due.exists() and due.update(due_at=Now() + timedelta(seconds=interval_seconds)):
            _start_daemon_thread(_run_periodic_task, task)


def _run_periodic_task(task: str) -> None:
    with _log_task_errors(task):
        import_string(task)()


def _start_daemon_thread(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


@contextmanager
def _log_task_errors(task_name: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("%s failed, and will be retried", task_name)
    finally:
        connection.close()
