"""Execute each form submission once: a double click or a reload receives the first response.

Django masks the CSRF token differently in each rendered page, and rejects a POST without a token. So the token, the
URL and the submitted data identify a submission of any form, and no template or view has to opt in.
"""

import hashlib
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, cast

from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.crypto import salted_hmac

from evalcore.schema import compute_digest
from evalweb.error_views import render_error
from projects.api.idempotency import RequestInProgressError, lock_key
from projects.models import IdempotencyRecord

LOCK_TIMEOUT_SECONDS = 120
POLL_INTERVAL_SECONDS = 0.05
REDIRECT_HEADERS = ("Location", "HX-Redirect")

# A response may hold a token, an invitation link or a session cookie, so it is never written to the database.
response_cache = LocMemCache("form-responses", {"TIMEOUT": 60, "OPTIONS": {"MAX_ENTRIES": 100}})
# Duplicates that wait for the first request must not occupy every server thread.
_waiter_slots = threading.Semaphore(max(settings.WEB_THREADS // 2, 1))


@dataclass
class FormSubmission:
    """The state of one request. `resources` holds its lock and query wrapper until the response is recorded."""

    resources: ExitStack = field(default_factory=ExitStack)
    digest: str = ""
    has_committed_write: bool = False

    def track_write(self, execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
        result = execute(sql, *arguments)
        if not self.has_committed_write and sql.lstrip()[:6].upper() in ("INSERT", "UPDATE", "DELETE"):
            transaction.on_commit(self.mark_committed)
        return result

    def mark_committed(self) -> None:
        self.has_committed_write = True


class FormIdempotencyMiddleware:
    """Record successful submissions that wrote to the database. Previews and rejected forms execute again.

    It must precede the session and CSRF middleware: a sign-in sets the session cookie and rotates the CSRF secret.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or request.path.startswith("/api/"):
            return self.get_response(request)
        submission = request.submission = FormSubmission()  # type: ignore[attr-defined]
        with submission.resources:
            response = self.get_response(request)
            if submission.has_committed_write and _is_replayable(request, response):
                _record_response(request, submission.digest, response)
        return response

    def process_view(self, request: HttpRequest, *view: object) -> HttpResponseBase | None:
        submission: FormSubmission | None = getattr(request, "submission", None)
        if submission is None or not (digest := _hash_submission(request)):
            return None
        try:
            _acquire_lock(submission.resources, digest)
        except RequestInProgressError:
            message = "This form was already submitted and is still being processed. Reload to see the result."
            return render_error(request, RequestInProgressError(message))
        key = _build_key(digest, request.COOKIES.get(settings.SESSION_COOKIE_NAME, ""))
        if record := IdempotencyRecord.objects.filter(key=key).first():
            return response_cache.get(key) or _build_duplicate_response(request, record)
        submission.digest = digest
        submission.resources.enter_context(connection.execute_wrapper(submission.track_write))
        return None


def _is_replayable(request: HttpRequest, response: HttpResponseBase) -> bool:
    """An htmx swap or a download leaves the page and its CSRF token in use, so the user may repeat the request."""
    is_swap = "HX-Request" in request.headers and "HX-Redirect" not in response
    is_download = response.streaming or "Content-Disposition" in response
    return response.status_code < 400 and not is_swap and not is_download


def _hash_submission(request: HttpRequest) -> str | None:
    """Return None without a CSRF token. The hash is keyed because the fields may include a password."""
    csrf_token = request.POST.get("csrfmiddlewaretoken") or request.headers.get("X-CSRFToken")
    if not csrf_token:
        return None
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            files.append((name, upload.name, hashlib.file_digest(cast(BytesIO, upload.file), "sha256").hexdigest()))
            upload.seek(0)
    content = repr((csrf_token, request.get_full_path(), list(request.POST.lists()), files))
    return salted_hmac("form-submission", content, algorithm="sha256").hexdigest()


def _build_key(digest: str, session_key: str) -> str:
    """Bind the record to `session_key`, so that no response is replayed after sign-out."""
    return compute_digest([digest, session_key])


def _acquire_lock(resources: ExitStack, digest: str) -> None:
    """Wait up to `LOCK_TIMEOUT_SECONDS` for an identical submission, then raise `StillRunningError`."""
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            return resources.enter_context(lock_key(digest))
        except RequestInProgressError:
            if time.monotonic() > deadline or not _waiter_slots.acquire(blocking=False):
                raise
            time.sleep(POLL_INTERVAL_SECONDS)
            _waiter_slots.release()


def _record_response(request: HttpRequest, digest: str, response: HttpResponseBase) -> None:
    # A duplicate carries the old or the new session cookie, depending on whether the first response arrived.
    session_keys = {request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")}
    if cookie := response.cookies.get(settings.SESSION_COOKIE_NAME):
        session_keys.add(cookie.value)
    headers = {name: response[name] for name in REDIRECT_HEADERS if name in response}
    for key in (_build_key(digest, session_key) for session_key in session_keys):
        IdempotencyRecord.objects.get_or_create(
            key=key, defaults={"fingerprint": digest, "status": response.status_code, "headers": headers}
        )
        response_cache.set(key, response)


def _build_duplicate_response(request: HttpRequest, record: IdempotencyRecord) -> HttpResponse:
    """Respond to a duplicate whose first response has expired from the cache, or is in another process."""
    if record.headers:
        return HttpResponse(status=record.status, headers=record.headers)
    return render(request, "projects/already_submitted.html", status=409)
