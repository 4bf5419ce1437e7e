"""Diagnostics for the settings and services. They write no data and call no model."""

import os
import shutil
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.db import Error, connection
lazy import redis

from evalcore.errors import EvalsiteError
from evalsite.backup import schema_versions
from evalsite.client import Client
from evalsite.data_directory import DATABASE_FILE
from evalsite.server.logs import redact_secrets
from model_calls.jobs.heartbeat import get_live_workers, get_stall_reason
from model_calls.models import Job, JobState
from model_calls.providers.registry import SETUP_HINTS, get_configured_providers

MIN_FREE_BYTES = 500e6


type CheckStatus = Literal["ok", "warning", "failed"]
type CheckResult = tuple[CheckStatus, str]


class Diagnostic(NamedTuple):
    check: str
    status: CheckStatus
    detail: str


def run_diagnostics() -> Iterator[Diagnostic]:
    if os.environ.get("EVALSITE_URL") or os.environ.get("EVALSITE_TOKEN"):
        yield Diagnostic("server", *_check_server())
    yield Diagnostic("data folder", *_check_data_directory())
    yield (database := Diagnostic("database", *_check_database()))
    yield Diagnostic("broker", *_check_broker())
    if database.status == "ok" and schema_versions.get_applied_migrations():
        yield Diagnostic("worker", *_check_workers())
    yield from (Diagnostic(name, *_check_provider(name)) for name in ("anthropic", "openai"))
    yield Diagnostic("address", *_check_public_url())


def _check_server() -> CheckResult:
    try:
        with Client(patience=0) as client:
            projects = client.get(f"{client.url}/api/v1/projects/")["results"]
    except EvalsiteError as error:
        return "failed", _summarize_error(error)
    roles = ", ".join(f"{project['role']} in {project['slug']}" for project in projects)
    return "ok", f"{client.url} accepts the token as {roles}. The other checks are local"


def _check_data_directory() -> CheckResult:
    free_bytes = shutil.disk_usage(settings.HOME).free
    detail = f"{settings.HOME}, {free_bytes / 1e9:,.1f} GB free"
    if not os.access(settings.HOME, os.W_OK):
        return "failed", f"{settings.HOME} cannot be written"
    if free_bytes < MIN_FREE_BYTES:
        return "warning", f"{detail}: free some space"
    private_paths = [*settings.HOME.glob(f"{DATABASE_FILE}*"), *settings.HOME.glob("secret-key")]
    if os.name == "posix" and any(path.stat().st_mode & 0o077 for path in private_paths):
        return "warning", f"other users can read files: chmod -R go= {settings.HOME}"
    return "ok", detail


def _check_database() -> CheckResult:
    name = schema_versions.describe_database()
    try:
        if connection.vendor == "sqlite":
            # The integrity check reads randomly, so fill the page cache first. This must precede the first query,
            # because closing a file releases the process's locks on it.
            shutil.copyfile(name, os.devnull)
        applied = schema_versions.get_applied_migrations()
        schema_versions.reject_foreign_schema(applied)
        schema_versions.reject_newer_schema(applied, "The database")
        if connection.vendor == "sqlite" and not schema_versions.is_sqlite_intact(connection):
            return "failed", f"{name} is damaged: restore a backup"
    except (Error, EvalsiteError, OSError) as error:
        return "failed", f"{name}: {_summarize_error(error)}"
    if not applied:
        return "ok", f"{name} is empty, and the first command will set it up"
    if applied != schema_versions.get_known_migrations():
        return "warning", f"{name} is older, and the next command will upgrade it"
    return "ok", f"{name} is up to date"


def _check_broker() -> CheckResult:
    if not settings.REDIS_URL:
        return "ok", "embedded in `evalsite serve`"
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=2, socket_connect_timeout=2) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return "failed", f"EVALSITE_REDIS_URL: {_summarize_error(error)}"
    return "ok", f"Redis answers at {redact_secrets(settings.REDIS_URL).partition('?')[0]}"


def _check_workers() -> CheckResult:
    running_jobs = Job.objects.filter(state=JobState.RUNNING).defer("shared")[:100]
    if stall_reason := next(filter(None, map(get_stall_reason, running_jobs)), ""):
        return "failed", f"work is waiting. {stall_reason}"
    workers = list(get_live_workers())
    if workers:
        providers = sorted({provider for worker in workers for provider in worker.providers})
        return "ok", f"{len(workers)} running, with {', '.join(providers)}"
    if settings.REDIS_URL:
        return "failed", "none is running: start `evalsite worker`"
    return "warning", "none is running: `evalsite serve` starts one, and so does --wait"


def _check_provider(name: str) -> CheckResult:
    if name not in get_configured_providers():
        return "ok", f"not set up here; to use it, {SETUP_HINTS[name]}"
    key, url = (os.environ.get(f"{name.upper()}_{part}", "") for part in ("API_KEY", "BASE_URL"))
    parsed_url = urlsplit(url)
    if not (key.isascii() and key.isprintable()) or key != key.strip("\"' "):
        return "failed", f"{name.upper()}_API_KEY contains a space, a quote or a line break"
    if url and (parsed_url.scheme not in ("http", "https") or not parsed_url.hostname):
        return "failed", f"{name.upper()}_BASE_URL is not an http or https URL"
    host = parsed_url.hostname or "the provider's own servers"
    if key and parsed_url.scheme == "http" and host not in ("localhost", "127.0.0.1", "::1"):
        return "warning", f"the key and the text go to {host} unencrypted"
    return "ok", f"set up, calling {host}; the key itself is not tried"


def _check_public_url() -> CheckResult:
    if not settings.PUBLIC_URL:
        return "ok", "for this computer; for a team, set EVALSITE_PUBLIC_URL"
    if settings.BEHIND_HTTPS:
        return "ok", f"{settings.PUBLIC_URL}, with secure cookies"
    return "warning", f"{settings.PUBLIC_URL} is not HTTPS, so passwords travel unencrypted"


def _summarize_error(error: Exception) -> str:
    return redact_secrets(str(error).partition("\n")[0])
