"""Worker heartbeats, and the reason that no worker is processing a job."""

import os
import socket
import uuid
from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now

from model_calls.jobs.leases import get_live_leases
from model_calls.models import Job, JobState, Worker
from model_calls.providers.registry import SETUP_HINTS, ModelName, get_configured_providers
from projects.models import Project

HEARTBEAT_INTERVAL_SECONDS = 10
HEARTBEAT_TIMEOUT = timedelta(seconds=3 * HEARTBEAT_INTERVAL_SECONDS)

NO_WORKER_MESSAGE = "No worker is running. Start `evalsite serve` or `evalsite worker`, or use `--wait`."


def generate_worker_name() -> str:
    return f"{_get_host_prefix()}{os.getpid()}:{uuid.uuid4().hex[:6]}"


def has_worker_on_this_host() -> bool:
    return get_live_workers().filter(name__startswith=_get_host_prefix()).exists()


def _get_host_prefix() -> str:
    return f"{socket.gethostname()[:150]}:"


def record_heartbeat(name: str, providers: list[str]) -> None:
    if not Worker.objects.filter(name=name).update(seen_at=Now()):
        Worker.objects.filter(seen_at__lt=Now() - HEARTBEAT_TIMEOUT).delete()
        Worker.objects.create(name=name, providers=providers, seen_at=Now())


def deregister_worker(name: str) -> None:
    Worker.objects.filter(name=name).delete()


def get_live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=Now() - HEARTBEAT_TIMEOUT)


def get_usable_providers() -> set[str]:
    """Return the providers that this process or a live worker has configured."""
    return set(get_configured_providers()).union(*(worker.providers for worker in get_live_workers()))


def describe_missing_provider(job: Job) -> str:
    """Return why no live worker can process `job`, or "" if one can or holds a lease."""
    is_leased = get_live_leases().filter(job=job).exists()
    if is_leased or any(job.provider in worker.providers for worker in get_live_workers()):
        return ""
    return NO_WORKER_MESSAGE if job.provider == "demo" else format_no_worker_message(job.model)


def format_no_worker_message(model: ModelName) -> str:
    return f"No worker can call {model}. Where the worker or the command runs, {SETUP_HINTS[model.provider]}."


def get_stall_reason(job: Job) -> str:
    """Return why a running `job` cannot progress, or ""."""
    reason = describe_missing_provider(job) if job.state == JobState.RUNNING else ""
    has_no_worker = reason and job.provider != "exec" and not get_live_workers().exists()
    return NO_WORKER_MESSAGE if has_no_worker else reason


def get_project_stall_reason(project: Project) -> str:
    """Return the first stall reason among the running jobs of `project`, or "". One query if none runs."""
    running = project.jobs.filter(state=JobState.RUNNING).defer("shared")[:20]
    return next(filter(None, map(get_stall_reason, running)), "")
