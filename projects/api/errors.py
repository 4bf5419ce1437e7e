"""The API's exception handler."""

import logging
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.core.signals import got_request_exception
from django.db import DataError
from django.http import HttpResponse
from rest_framework.views import exception_handler

from evalcore.errors import EvalsiteError, Problem
from evalweb.environ import IN_PROCESS_ENVIRON_KEY
from evalweb.error_views import build_error_response
from evalweb.storage_errors import DiskFullError, classify_storage_error
from projects.api.idempotency import RequestInProgressError

RETRY_HEADERS = {"Retry-After": "1"}

logger = logging.getLogger(__name__)


def handle_api_exception(error: Exception, context: dict[str, Any]) -> HttpResponse:
    if isinstance(error, EvalsiteError):
        headers = RETRY_HEADERS if isinstance(error, RequestInProgressError) else None
        return build_error_response(error.status, error.code, error.problems, headers)
    if (drf_response := exception_handler(error, context)) is not None:
        detail = drf_response.data["detail"]
        headers = {name: value for name, value in drf_response.items() if name != "Content-Type"}
        return build_error_response(drf_response.status_code, detail.code, [Problem(str(detail))], headers)
    if isinstance(error, SuspiciousOperation):
        return build_error_response(400, "invalid", [Problem(str(error))])
    if isinstance(error, DataError | OverflowError):
        return build_error_response(400, "invalid", [Problem("A number or string is too large to store.")])

    request = context["request"]
    storage_error = classify_storage_error(error)
    # An in-process command logs to the user's terminal, where the response already explains the error.
    is_reported_locally = request.META.get(IN_PROCESS_ENVIRON_KEY) and isinstance(storage_error, DiskFullError)
    if not is_reported_locally:
        logger.error("%s %s failed", request.method, request.path, exc_info=error)
    # Error trackers and Django's test client receive this signal.
    got_request_exception.send(sender=None, request=request)
    if storage_error:
        headers = RETRY_HEADERS if storage_error.status == 503 else None
        return build_error_response(storage_error.status, storage_error.code, storage_error.problems, headers)
    return build_error_response(500, "error", [Problem("Internal server error. See the server log for details.")])
