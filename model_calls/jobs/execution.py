"""Run jobs in the calling thread, for a Celery task, a polling worker or a command with `--wait`."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from django.core.exceptions import ObjectDoesNotExist
from django.db import InterfaceError, OperationalError, connection
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from evalcore.errors import EvalsiteError
from model_calls.jobs.event_loop import EventLoopThread
from model_calls.jobs.handler import JobHandler, load_job_handler
from model_calls.jobs.heartbeat import describe_missing_provider
from model_calls.jobs.leases import get_live_leases
from model_calls.jobs.runner import JobRunner
from model_calls.jobs.services import cancel_job, stop_job
from model_calls.models import Job, JobState, PendingCall, ProviderBatch, StoppedBy
from model_calls.providers.base import ModelProvider
from model_calls.providers.local import CommandProvider, DemoProvider
from model_calls.providers.registry import get_configured_providers
from model_calls.providers.types import FatalProviderError
lazy from model_calls.jobs.batch_runner import BatchJobRunner
lazy from model_calls.providers.anthropic import AnthropicProvider
lazy from model_calls.providers.openai_compatible import OpenAICompatibleProvider

logger = logging.getLogger(__name__)

MAX_CONCURRENT_JOBS = 8
POLL_INTERVAL_SECONDS = 0.1


def find_runnable_jobs(providers: list[str]) -> QuerySet[Job]:
    """Return the jobs for `providers` that have an unleased call, or a batch that is due for polling."""
    lease_ids = get_live_leases().values("pk")
    unleased = PendingCall.objects.filter(job=OuterRef("pk"), batch_id=0).exclude(lease_id__in=lease_ids)
    due = ProviderBatch.objects.filter(next_poll_at__lte=timezone.now()).values("job_id")
    blocked = ProviderBatch.objects.filter(blocks_dispatch=True).values("job_id")
    waiting = Q(Exists(unleased), state=JobState.RUNNING) & ~Q(pk__in=blocked)
    return Job.objects.filter(waiting | Q(pk__in=due), provider__in=providers).order_by("pk")


def run_job(job_id: int, exec_cmd: str | None = None, should_stop: Callable[[], bool] = lambda: False) -> None:
    """Process the calls of a job that are available to this process. Safe to call from concurrent workers."""
    job = find_runnable_jobs(_get_available_providers(exec_cmd)).filter(pk=job_id).first()
    if job is None:
        return
    try:
        _invoke_runner(job, exec_cmd, should_stop)
    except FatalProviderError as error:
        stop_job(job, StoppedBy.PROVIDER, str(error))
    except EvalsiteError as error:
        stop_job(job, StoppedBy.FAULT, str(error))
    except OperationalError, InterfaceError:
        raise  # a database error: the lease expires, and a worker retries the job
    except Job.DoesNotExist:
        pass  # deleted concurrently
    except ObjectDoesNotExist:
        cancel_job(job)  # the job's subject was deleted
        job.batches.all().delete()
    except Exception as error:
        logger.exception("Job %d failed", job_id)
        reason = f"Job {job_id} failed with {type(error).__name__}. See the worker log."
        stop_job(job, StoppedBy.FAULT, reason)


def run_job_to_completion(
    job: Job, exec_cmd: str | None = None, should_stop: Callable[[], bool] = lambda: False
) -> Job:
    """Run `job` until it is done, stopped or cancelled. `should_stop` is polled about ten times a second."""
    while True:
        run_job(job.pk, exec_cmd, should_stop)
        job.refresh_from_db()
        if job.state != JobState.RUNNING or should_stop():
            return job
        is_available = job.provider in _get_available_providers(exec_cmd)
        if not is_available and (reason := describe_missing_provider(job)):
            stop_job(job, StoppedBy.PROVIDER, reason)
        time.sleep(POLL_INTERVAL_SECONDS)


def run_jobs_to_completion(job_ids: Iterable[int], exec_cmd: str | None, on_progress: Callable[[], object]) -> None:
    """Run jobs concurrently, calling `on_progress` in this thread. In-flight calls are stored on Ctrl-C."""
    jobs, stop_event = list(Job.objects.filter(pk__in=job_ids).order_by("pk")), threading.Event()

    def report_progress() -> bool:
        on_progress()
        return False

    def run_in_thread(job: Job) -> None:
        with closing(connection):
            run_job_to_completion(job, exec_cmd, stop_event.is_set)

    with ThreadPoolExecutor(MAX_CONCURRENT_JOBS) as pool:
        futures = [pool.submit(run_in_thread, job) for job in jobs[1:]]
        try:
            for job in jobs[:1]:
                run_job_to_completion(job, exec_cmd, report_progress)
            while wait(futures, POLL_INTERVAL_SECONDS).not_done:
                on_progress()
        finally:
            stop_event.set()
    for future in futures:
        future.result()


def _invoke_runner(job: Job, exec_cmd: str | None, should_stop: Callable[[], bool]) -> None:
    handler = load_job_handler(job)
    provider = _create_provider(handler, exec_cmd)
    runner_class = BatchJobRunner if job.use_batches else JobRunner
    with closing(EventLoopThread()) as loop:
        runner_class(handler, provider, loop).run(should_stop)  # type: ignore[arg-type]


def _create_provider(handler: JobHandler, exec_cmd: str | None) -> ModelProvider:
    model = handler.job.model
    if model.provider == "anthropic":
        return AnthropicProvider(model)
    if model.provider == "openai":
        return OpenAICompatibleProvider(model)
    if model.provider == "demo":
        return DemoProvider(handler.simulate_response)
    if not exec_cmd:
        raise FatalProviderError("The model exec runs only the command given by --exec-cmd.")
    return CommandProvider(exec_cmd)


def _get_available_providers(exec_cmd: str | None) -> list[str]:
    return get_configured_providers() + (["exec"] if exec_cmd else [])
