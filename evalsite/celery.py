"""The Celery app. Job state is in the database: a message only notifies a worker of a job id."""

import os
import ssl
from typing import Any

from celery import Celery, signals
from django.apps import apps
from django.conf import settings

from evalsite.startup import setup_django

if not apps.ready:
    setup_django()  # as under `celery -A evalsite.celery worker`

from model_calls.jobs.execution import MAX_CONCURRENT_JOBS
from model_calls.jobs.worker import JobWorker

_REDIS_OPTIONS = {"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0}

# These variables override Celery's configuration. If set, they belong to the user's own Celery app.
for _name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND", "CONFIG_MODULE", "LOADER"):
    os.environ.pop(f"CELERY_{_name}", None)

app = Celery("evalsite", fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://",
    # With these options, publishing to an unresponsive Redis fails after 2 s instead of 60 s.
    broker_transport_options=_REDIS_OPTIONS if settings.REDIS_URL else {"polling_interval": 0.1},
    # Kombu would otherwise accept any certificate.
    broker_use_ssl=settings.REDIS_URL.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="evalsite",
    task_ignore_result=True,
    worker_pool="threads",
    worker_concurrency=MAX_CONCURRENT_JOBS,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)


job_worker = JobWorker()


@app.task(name="evalsite.work")
def run_job(job_id: int) -> None:
    job_worker.process_job(job_id)


@signals.worker_init.connect
def start_job_worker(**_: Any) -> None:
    """Runs before Celery connects to the broker, so that jobs also start while Redis is down."""
    job_worker.start()


@signals.worker_shutting_down.connect
def stop_dispatching(**_: Any) -> None:
    job_worker.stop_event.set()


@signals.worker_shutdown.connect
def shutdown_job_worker(**_: Any) -> None:
    job_worker.stop()
