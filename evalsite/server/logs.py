"""JSON Lines logging that excludes secrets and user text."""

import json
import logging
import re
import sqlite3
import time
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse

from evalweb.environ import IN_PROCESS_ENVIRON_KEY

SECRET_PATTERN = re.compile(r"(/signin/|/invitation/|\bevs_|\bsk-)[\w-]+|(://)[^/\s]+(?=@)")
# Other exception messages may contain user text, so only their type and stack are logged.
LOGGABLE_ERROR_TYPES = (OSError, ImportError, OperationalError, sqlite3.OperationalError)

logger = logging.getLogger("evalsite.requests")


def redact_secrets(text: str) -> str:
    return SECRET_PATTERN.sub(lambda match: f"{match[1] or match[2]}[hidden]", text)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # Celery interpolates the exception message into its log message.
            "message": record.msg if record.exc_info and "celery" in record.name else record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line["error"] = _describe_exception(record.exc_info[1])
        return redact_secrets(json.dumps(line, default=str))


class InProcessRequestFilter(logging.Filter):
    """Drop Django's status line for a failed in-process request, because the command reports the error."""

    def filter(self, record: logging.LogRecord) -> bool:
        request = getattr(record, "request", None)
        return bool(record.exc_info) or IN_PROCESS_ENVIRON_KEY not in getattr(request, "META", {})


def _describe_exception(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    frames[:-1] = [frame for frame in frames[:-1] if "django" not in PurePath(frame.filename).parts]
    description: dict[str, Any] = {
        "type": type(error).__name__,
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }
    if isinstance(error, LOGGABLE_ERROR_TYPES):
        description["message"] = str(error).partition("\n")[0]
    return description


def log_requests(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Log the route pattern instead of the URL, which may contain a secret or a search query."""

    def handle_request(request: HttpRequest) -> HttpResponse:
        start = time.perf_counter()
        response = get_response(request)
        if logger.isEnabledFor(logging.INFO):
            match = request.resolver_match
            fields = {
                "method": request.method,
                "route": match.route if match else None,
                "project": match.kwargs.get("project") if match else None,
                "status": response.status_code,
                "ms": round((time.perf_counter() - start) * 1000, 1),
                "address": request.META.get("REMOTE_ADDR"),
            }
            logger.info("request", extra={"facts": fields})
        return response

    return handle_request
