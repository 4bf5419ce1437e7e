"""The `/healthz` and `/readyz` endpoints, for a load balancer or an orchestrator."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from tempfile import TemporaryFile

from django.conf import settings
from django.db import Error, ProgrammingError, connection, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse

from evalsite.backup.schema_versions import get_applied_migrations, get_known_migrations
from evalsite.data_directory import DATABASE_FILE
from evalweb.storage_errors import DiskFullError, classify_storage_error

PROBE_PATHS = ("/healthz", "/readyz")
READINESS_TIMEOUT_SECONDS = 3
WRITE_CHECK_BYTES = 2**18


class ReadinessCheck:
    """Runs one check at a time in a thread of its own, so that a hung database blocks no caller for long."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._result: Future[str] | None = None
        self._deadline = 0.0

    def get_status(self) -> str:
        with self._lock:
            if self._result is None or self._result.done():
                self._result, self._deadline = Future(), time.monotonic() + READINESS_TIMEOUT_SECONDS
                threading.Thread(target=_run_check, args=[self._result], daemon=True).start()
            result, deadline = self._result, self._deadline
        try:
            return result.result(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            return "database timeout"


def build_health_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """These are middleware because probes use an IP address and must bypass host, scheme and rate checks."""
    readiness = ReadinessCheck()

    def handle_request(request: HttpRequest) -> HttpResponse:
        match request.path_info.rstrip("/"):
            case "/healthz":
                status = "ok"
            case "/readyz":
                status = readiness.get_status()
            case _:
                return get_response(request)
        response = JsonResponse({"status": status}, status=200 if status == "ok" else 503)
        response["Content-Length"] = len(response.content)
        return response

    return handle_request


def _run_check(result: Future[str]) -> None:
    """Set `result` to the status. Redis and workers are not checked: labelling works without them and jobs wait."""
    try:
        with closing(connection):
            is_current = get_applied_migrations() == get_known_migrations()
            _check_writable()
        result.set_result("ok" if is_current else "database of another version")
    except (Error, OSError) as error:
        is_full = isinstance(classify_storage_error(error), DiskFullError)
        result.set_result("disk full" if is_full else "database unavailable")
    except Exception as error:
        result.set_exception(error)


def _check_writable() -> None:
    """Raise a database error or `OSError` unless the database can take a write that needs new space."""
    if connection.vendor == "postgresql":
        # A role may lack the privilege for temporary tables, which evalsite does not otherwise need.
        with suppress(ProgrammingError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("CREATE TEMPORARY TABLE write_check ON COMMIT DROP AS SELECT 1 AS value")
        return
    with transaction.atomic():  # takes the write lock
        pass
    sizes = [0]
    for path in settings.HOME.glob(f"{DATABASE_FILE}*"):
        with suppress(FileNotFoundError):
            sizes.append(path.stat().st_size)
    with TemporaryFile(dir=settings.HOME) as file:
        if os.name == "posix":
            file.seek(max(sizes))  # a sparse write at this offset also detects RLIMIT_FSIZE
        file.write(os.urandom(WRITE_CHECK_BYTES))
        file.flush()
