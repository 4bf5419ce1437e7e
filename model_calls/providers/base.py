"""The provider interface and the request timeout."""

import math
import os
import re
from abc import ABC, abstractmethod

from evalcore.errors import InputError
from model_calls.providers.types import ModelRequest, ModelResponse

MIN_TIMEOUT_SECONDS = 120
MIN_TOKENS_PER_SECOND = 35  # the slowest generation rate that Anthropic's SDK assumes


def read_numeric_env(name: str) -> float | None:
    if not (text := os.environ.get(name, "").strip()):
        return None
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text) or not float(text):
        raise InputError(f"{name} must be a number above 0, not {text!r}.")
    return float(text)


def get_timeout_seconds(max_tokens: int = 0) -> float:
    """Return the timeout of one attempt. It scales with `max_tokens`, because a timed-out request is still billed."""
    default_seconds = max(MIN_TIMEOUT_SECONDS, math.ceil(max_tokens / MIN_TOKENS_PER_SECOND))
    return read_numeric_env("EVALSITE_CALL_TIMEOUT") or default_seconds


class ModelProvider(ABC):
    #: The maximum number of in-flight calls when the job sets no `concurrency`.
    default_concurrency: int
    #: File descriptors that one call in flight holds.
    descriptors_per_call = 1

    @abstractmethod
    async def send_request(self, request: ModelRequest) -> ModelResponse:
        """Make one attempt. Raise `CallError` or `FatalProviderError` on failure; the dispatcher handles retries."""

    async def close(self) -> None:  # noqa: B027
        """Release connections."""
