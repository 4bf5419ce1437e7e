"""The interface through which judging, generation and prompt review plug into the engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.conf import settings
from django.utils.module_loading import import_string

from model_calls.models import Job
from model_calls.providers.types import CallError, ModelRequest


class CallKey(NamedTuple):
    """Identifies one call within a job. The job's handler defines the meaning of `subject` and `step`."""

    subject: int
    case_id: int | None = None
    sample: int = 0
    step: str = ""


class CallResult(NamedTuple):
    """`value` is the result of `JobHandler.parse_response`, unless `error` is set."""

    key: CallKey
    call_id: int
    value: Any
    error: CallError | None


class JobHandler(ABC):
    """The logic of one kind of job.

    `parse_response` and `simulate_response` run on the event loop thread, and must not use the database.
    """

    #: Whether replies enter the cache even if the job does not read it.
    always_writes_cache = False

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def has_restricted_text(self) -> bool:
        """Return whether the job's text must not reach an external provider. Rechecked while the job runs."""

    @abstractmethod
    def build_requests(self, keys: Sequence[CallKey]) -> Sequence[ModelRequest | CallError]:
        """Return a request for each of `keys`, or an error that completes the call without a request."""

    @abstractmethod
    def parse_response(self, key: CallKey, text: str) -> Any:
        """Return the value in `text`. Raising `ResponseParseError` causes one retry."""

    @abstractmethod
    def store_results(self, results: Sequence[CallResult]) -> None:
        """Store each result once, in the transaction that completes its call. It may add pending calls."""

    @abstractmethod
    def simulate_response(self, request: ModelRequest) -> str:
        """Return the offline `demo` model's response to `request`."""

    def has_explicit_token_limit(self) -> bool:
        """Return whether the user set `max_tokens`. Otherwise it is raised as a reasoning model needs."""
        return False

    def on_job_done(self) -> None:  # noqa: B027
        """Called in the transaction that completes the job's last call."""


def load_job_handler(job: Job) -> JobHandler:
    return import_string(settings.CALL_KINDS[job.kind])(job)
