"""Wait for jobs. With no server, the waiting process runs them."""

import time
from collections.abc import Callable, Iterable

from evalcore.errors import UnavailableError
from evalsite.client.connection import ApiConnection
from model_calls.jobs.schemas import BaseProgress, JobProgress
lazy from model_calls.jobs.execution import run_jobs_to_completion

POLL_INTERVAL_SECONDS = 0.25
# Long enough for a newly started server's worker to send its first heartbeat.
STALL_TIMEOUT_SECONDS = 10


def wait_for_job(
    connection: ApiConnection,
    job_id: int,
    exec_cmd: str | None = None,
    on_progress: Callable[[JobProgress], object] | None = None,
) -> JobProgress:
    """Block until the job is done, stopped or cancelled."""
    return wait_for_progress(connection, f"jobs/{job_id}/", JobProgress, [job_id], exec_cmd, on_progress)


def wait_for_progress[P: BaseProgress](
    connection: ApiConnection,
    path: str,
    schema: type[P],
    job_ids: Iterable[int],
    exec_cmd: str | None = None,
    on_progress: Callable[[P], object] | None = None,
) -> P:
    """Poll `path` until its state is not `running`. Raise `UnavailableError` if no worker claims the jobs."""

    def fetch_progress() -> P:
        progress = schema.model_validate(connection.get(path))
        if on_progress:
            on_progress(progress)
        return progress

    if connection.is_local:
        _run_jobs_in_process(job_ids, exec_cmd, fetch_progress if on_progress else None)
    last_active_at = time.monotonic()
    while (progress := fetch_progress()).state == "running":
        if not progress.reason:
            last_active_at = time.monotonic()
        elif time.monotonic() - last_active_at > STALL_TIMEOUT_SECONDS:
            raise UnavailableError(progress.reason)
        time.sleep(POLL_INTERVAL_SECONDS)
    return progress


def _run_jobs_in_process(
    job_ids: Iterable[int], exec_cmd: str | None, fetch_progress: Callable[[], object] | None
) -> None:
    last_polled_at = time.monotonic()

    def poll_if_due() -> None:
        nonlocal last_polled_at
        if fetch_progress and time.monotonic() - last_polled_at > 2 * POLL_INTERVAL_SECONDS:
            fetch_progress()
            last_polled_at = time.monotonic()

    run_jobs_to_completion(job_ids, exec_cmd, poll_if_due)
