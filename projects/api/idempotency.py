"""Execute a request once per `Idempotency-Key`, and replay its response to retries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import connection, transaction
from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone
from rest_framework.request import Request

from evalcore.errors import ConflictError, InputError, Problem
from evalcore.schema import compute_digest
from projects.models import IdempotencyRecord, Project

KEY_HEADER = "Idempotency-Key"
MAX_KEY_CHARS = 255
RECORD_TTL = timedelta(days=1)

_lock_owners: dict[str, object] = {}


class RequestInProgressError(ConflictError):
    code = "in_progress"


def execute_once(
    request: Request,
    project: Project | None,
    fingerprint: str,
    get_response: Callable[[], HttpResponseBase],
    store_body: bool,
) -> HttpResponseBase:
    """Call `get_response` or replay its stored result. Errors are not stored, so their key can be reused."""
    client_key = request.headers[KEY_HEADER]
    if not 0 < len(client_key) <= MAX_KEY_CHARS:
        raise InputError(Problem(f"must have 1 to {MAX_KEY_CHARS} characters", field=KEY_HEADER))
    key = compute_digest([request.user.pk, request.auth and request.auth.pk, project and project.pk, client_key])
    with lock_key(key):
        cutoff = timezone.now() - RECORD_TTL
        if record := IdempotencyRecord.objects.filter(key=key, created_at__gt=cutoff).first():
            return _replay_response(record, fingerprint)
        response = get_response()
        # The request may have deleted `project`.
        project = project and Project.objects.filter(pk=project.pk).first()
        with transaction.atomic():
            IdempotencyRecord.objects.filter(created_at__lte=cutoff).delete()
            IdempotencyRecord.objects.create(
                project=project,
                key=key,
                fingerprint=fingerprint,
                status=response.status_code,
                headers=dict(response.headers),
                body=response.content if store_body and isinstance(response, HttpResponse) else None,
            )
        return response


def _replay_response(record: IdempotencyRecord, fingerprint: str) -> HttpResponse:
    if record.fingerprint != fingerprint:
        raise ConflictError(Problem("was already used for a different request", field=KEY_HEADER))
    if record.body is None:
        raise ConflictError(
            "This request was already executed. Its response was not stored, because it may contain a secret."
        )
    headers = record.headers | {"Idempotent-Replayed": "true"}
    return HttpResponse(bytes(record.body), status=record.status, headers=headers)


@contextmanager
def lock_key(key: str) -> Iterator[None]:
    """Lock `key` until exit or process death, so that a crash leaves no stale lock. SQLite has one server process."""
    owner = object()
    try:
        if _lock_owners.setdefault(key, owner) is not owner or not _call_advisory_lock_function(
            "pg_try_advisory_lock", key
        ):
            raise RequestInProgressError("A request with this key is still running. Retry shortly.")
        try:
            yield
        finally:
            _call_advisory_lock_function("pg_advisory_unlock", key)
    finally:
        if _lock_owners.get(key) is owner:
            del _lock_owners[key]


def _call_advisory_lock_function(function: str, key: str) -> bool:
    if connection.vendor != "postgresql":
        return True
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [int(key[:15], 16)])
        return cursor.fetchone()[0]
