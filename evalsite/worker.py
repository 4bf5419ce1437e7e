"""The Celery worker that runs inside the server process."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from model_calls.jobs.tasks import embedded_worker_started
lazy from evalsite.celery import app, stop_dispatching


@contextmanager
def run_embedded_worker() -> Iterator[None]:
    """Run a worker in a background thread. On exit, store the results of in-flight calls."""
    ready: Future[Any] = Future()
    threading.Thread(target=_run_controller, args=[ready], name="celery", daemon=True).start()
    try:
        yield
    finally:
        controller = ready.result(timeout=60)
        embedded_worker_started.clear()
        stop_dispatching()
        controller.stop()


def _run_controller(ready: Future[Any]) -> None:
    def on_ready(consumer: Any) -> None:
        if not ready.done():
            embedded_worker_started.set()
            ready.set_result(consumer.controller)

    standalone_options = {"without_heartbeat": True, "without_mingle": True, "without_gossip": True}
    app.WorkController(ready_callback=on_ready, **standalone_options).start()
