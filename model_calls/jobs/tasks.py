"""Notify workers of a job through Celery. Workers also poll the database, so a lost message only delays it."""

import logging
import threading

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

from model_calls.models import Job

logger = logging.getLogger(__name__)

# A dotted path, so that only a process with a broker imports Celery.
RUN_JOB_TASK = "evalsite.celery.run_job"

#: Set while this process runs the embedded worker, whose broker no other process can reach.
embedded_worker_started = threading.Event()


def notify_workers(job: Job) -> None:
    if job.provider != "exec" and (settings.REDIS_URL or embedded_worker_started.is_set()):
        transaction.on_commit(lambda: _publish_job_message(job.pk))


def _publish_job_message(job_id: int) -> None:
    try:
        import_string(RUN_JOB_TASK).delay(job_id)
    except Exception as error:  # each transport raises its own exception types
        logger.warning("Publishing failed with %s. Workers will poll for the job.", type(error).__name__)
