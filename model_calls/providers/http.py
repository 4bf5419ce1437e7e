"""The base class of the Anthropic and OpenAI-compatible providers, whose SDK clients have the same interface."""

import asyncio
import json
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import httpx2
from pydantic_core import to_json

from model_calls.providers.base import ModelProvider, get_timeout_seconds
from model_calls.providers.http_errors import classify_status_error, classify_transport_error, parse_retry_after
from model_calls.providers.payloads import build_request_body
from model_calls.providers.registry import ModelName
from model_calls.providers.types import CallError, CallErrorCode, ModelRequest, ModelResponse, sanitize_text

CONNECT_TIMEOUT_SECONDS = 10
_MIN_SECRET_LENGTH = 8  # a shorter key is a placeholder, which may be a substring of any word


class NoPlatformHeadersMixin:
    """Omits an SDK client's six platform headers, which take a sixth of each call's CPU time."""

    def platform_headers(self) -> dict[str, str]:
        return {}


class HttpProvider(ModelProvider):
    def __init__(self, model: ModelName, sdk: ModuleType, client: Any, path: str) -> None:
        self.model, self.sdk, self.client = model, sdk, client
        self._url = str(client.base_url.join(path))

    @abstractmethod
    def parse_response_body(self, response_body: dict[str, Any]) -> ModelResponse:
        """Convert a decoded `response_body` to a `ModelResponse`."""

    async def send_request(self, request: ModelRequest) -> ModelResponse:
        response_body = await self.post_request(request)
        with self.translate_errors():
            return self.parse_response_body(response_body)

    async def post_request(self, request: ModelRequest) -> dict[str, Any]:
        """Send `request` once and return the decoded response body."""
        timeout_seconds = get_timeout_seconds(request.max_tokens)
        with self.translate_errors(timeout_seconds):
            # The SDK's timeout restarts with each byte received, so it does not bound a slow response.
            async with asyncio.timeout(timeout_seconds):
                # Raw bytes in both directions: the SDK would deep-copy the request and accept a malformed response.
                response = await self.client.post(
                    self._url,
                    cast_to=httpx2.Response,
                    content=to_json(build_request_body(self.model, request)),
                    options={"timeout": httpx2.Timeout(timeout_seconds, connect=CONNECT_TIMEOUT_SECONDS)},
                )
            return json.loads(response.content)

    def build_status_error(
        self, status: int, body: str, retry_after: float | None = None, is_retryable: bool = False
    ) -> Exception:
        """Classify an error response, with the API key removed from `body`."""
        body = sanitize_text(body)
        if len(self.client.api_key) >= _MIN_SECRET_LENGTH:
            body = body.replace(self.client.api_key, "[key]")
        return classify_status_error(status, body, self.model, retry_after, is_retryable)

    async def close(self) -> None:
        await self.client.close()

    @contextmanager
    def translate_errors(self, timeout_seconds: float | None = None) -> Iterator[None]:
        """Convert SDK and parsing exceptions to `CallError` or `FatalProviderError`, with the API key redacted."""
        try:
            yield
        except self.sdk.APIStatusError as error:
            headers = error.response.headers
            is_retryable = headers.get("x-should-retry") == "true"
            raise self.build_status_error(
                error.status_code, error.response.text, parse_retry_after(headers), is_retryable
            ) from None
        except (self.sdk.APIConnectionError, httpx2.HTTPError, TimeoutError) as error:
            raise classify_transport_error(
                error, self.client.base_url.host, timeout_seconds or get_timeout_seconds()
            ) from None
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            raise CallError(
                CallErrorCode.PROVIDER_ERROR, "the response body is malformed or is not a message"
            ) from None


def build_client_options(sdk: ModuleType, env_prefix: str, default_url: str) -> dict[str, Any]:
    limits = httpx2.Limits(max_connections=1024, max_keepalive_connections=1024)
    return {
        # Without a key, an SDK would search the disk for credentials. Local servers ignore the placeholder.
        "api_key": os.environ.get(f"{env_prefix}_API_KEY", "").strip() or "none",
        "base_url": os.environ.get(f"{env_prefix}_BASE_URL") or default_url,
        "timeout": httpx2.Timeout(get_timeout_seconds(), connect=CONNECT_TIMEOUT_SECONDS),
        "max_retries": 0,
        "http_client": sdk.DefaultAioHttpClient(limits=limits, follow_redirects=False),
    }


def read_token_count(usage: dict[str, Any] | None, key: str) -> int:
    return min(max(int((usage or {}).get(key) or 0), 0), 10**8)
