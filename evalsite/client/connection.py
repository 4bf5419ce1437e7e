"""HTTP requests to one project, in process or over the network. Network requests retry across a restart."""

import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, Self
from urllib.parse import quote

import httpx2

from evalcore.errors import (
    ConflictError,
    EvalsiteError,
    ForbiddenError,
    InputError,
    NotFoundError,
    Problem,
    TooLargeError,
    UnavailableError,
)
from evalcore.tabular.source import InputSource
lazy from evalsite.client.in_process import InProcessTransport

# If the server has never responded, a wrong URL is more likely than a restart.
FIRST_CONNECTION_TIMEOUT_SECONDS = 2
INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.1, 2
ERROR_BY_STATUS = {
    kind.status: kind for kind in (InputError, ForbiddenError, NotFoundError, ConflictError, TooLargeError)
}
ERROR_BY_STATUS[401] = ForbiddenError


class ApiConnection:
    def __init__(
        self, project: str = "default", url: str | None = None, token: str | None = None, patience: float = 60
    ) -> None:
        """`url` and `token` default to `EVALSITE_URL` and `EVALSITE_TOKEN`. With no `url`, the API is called in
        process, on the local data directory. `patience` is the retry timeout in seconds.
        """
        self.url = (url or os.environ.get("EVALSITE_URL", "")).strip().rstrip("/") or None
        self.project, self.patience = project, patience
        self._has_connected = False
        if not project.isascii() or not project.replace("-", "a").replace("_", "a").isalnum():
            raise InputError(f"{project!r} is not a project's slug, which has letters, digits, - and _.")
        token = token or os.environ.get("EVALSITE_TOKEN", "")
        if self.url is None and token:
            # Otherwise a CI job missing EVALSITE_URL would use an empty local database, and might pass.
            raise InputError("A token is set without a server URL. Set EVALSITE_URL, or unset EVALSITE_TOKEN.")
        if self.url is None:
            options: dict[str, Any] = {"transport": InProcessTransport(), "trust_env": False}
        else:
            options = {"headers": _build_auth_headers(token)}
        self._http = httpx2.Client(
            base_url=f"{_validate_url(self.url or 'http://localhost')}/api/v1/projects/{quote(project)}/",
            timeout=httpx2.Timeout(300, connect=10),
            **options,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    @property
    def is_local(self) -> bool:
        return self.url is None

    def get(self, path: str, **query: Any) -> Any:
        """`path` is relative to the project, such as `runs/`. None values in `query` are omitted."""
        return self.request("GET", path, params=_drop_none_values(query))

    def post(self, path: str, **body: Any) -> Any:
        """A `body` value that is an `InputSource` of bytes is uploaded as a file."""
        files, options = {}, {}
        for key, value in _drop_none_values(body).items():
            if isinstance(value, InputSource) and isinstance(value.data, bytes):
                files[key] = (value.name, value.data)
            else:
                options[key] = value.data if isinstance(value, InputSource) else value
        if files and not self.is_local:
            return self.request("POST", path, files=files, data={"options": _serialize_json(options)})
        headers, extensions = {"Content-Type": "application/json"}, {"files": files}
        return self.request("POST", path, content=_serialize_json(options), headers=headers, extensions=extensions)

    def each(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        """Iterate over every row of a paginated list."""
        while True:
            page = self.get(path, **query)
            yield from page["results"]
            if not page.get("next"):
                return
            # Use only the link's query, because behind a proxy it may name another host.
            query |= httpx2.URL(page["next"]).params

    def request(self, method: str, path: str, **content: Any) -> Any:
        response = self._send_with_retries(method, path, content, stream=False)
        try:
            return json.loads(response.content or "null")
        except ValueError:
            raise self._build_unexpected_response_error(response) from None

    @contextmanager
    def stream(self, method: str, path: str, **content: Any) -> Iterator[httpx2.Response]:
        with closing(self._send_with_retries(method, path, content, stream=True)) as response:
            try:
                yield response
            except httpx2.RequestError as error:
                raise UnavailableError(f"The response from {self.url} was interrupted: {error}") from None

    def _send_with_retries(self, method: str, path: str, content: dict[str, Any], stream: bool) -> httpx2.Response:
        if method != "GET" and not self.is_local:
            content["headers"] = {"Idempotency-Key": uuid.uuid4().hex, **content.get("headers", {})}
        failing_since, backoff_seconds = None, INITIAL_BACKOFF_SECONDS
        while True:
            try:
                response = self._http.send(self._http.build_request(method, path, **content), stream=stream)
                if response.is_success:
                    self._has_connected = True
                    return response
                response.read()
            except httpx2.RequestError as error:
                self._has_connected |= not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
                failure: EvalsiteError = UnavailableError(f"Cannot reach {self.url}: {error or 'no response'}")
            else:
                api_error = _parse_error(response)
                failure = api_error or self._build_unexpected_response_error(response)
                # A gateway error without an evalsite body means that the upstream server is down.
                if not (
                    "Retry-After" in response.headers or (not api_error and response.status_code in (502, 503, 504))
                ):
                    raise failure
                self._has_connected = True
            failing_since = failing_since or time.monotonic()
            timeout_seconds = (
                self.patience if self._has_connected else min(self.patience, FIRST_CONNECTION_TIMEOUT_SECONDS)
            )
            if self.is_local or time.monotonic() + backoff_seconds > failing_since + timeout_seconds:
                raise UnavailableError(failure.problems)
            time.sleep(backoff_seconds)
            backoff_seconds = min(backoff_seconds * 2, MAX_BACKOFF_SECONDS)

    def _build_unexpected_response_error(self, response: httpx2.Response) -> UnavailableError:
        redirect_note = f" It redirects to {response.headers['Location']}." if response.has_redirect_location else ""
        return UnavailableError(
            f"{self.url} returned HTTP {response.status_code} without an evalsite JSON body.{redirect_note}"
        )


def _validate_url(url: str) -> str:
    try:
        parsed_url = httpx2.URL(url)
        is_valid = parsed_url.scheme in ("http", "https") and parsed_url.host and (parsed_url.port or 0) < 2**16
    except httpx2.InvalidURL, UnicodeError:
        is_valid = False
    if not is_valid or parsed_url.userinfo or parsed_url.raw_path != b"/":
        raise UnavailableError(
            "The server URL (EVALSITE_URL) must look like https://HOST or http://HOST:PORT, with no path."
        )
    return url


def _build_auth_headers(token: str) -> dict[str, str]:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise ForbiddenError("The token contains non-ASCII or control characters.")
    return {"Authorization": f"Bearer {token}"} if token else {}


def _serialize_json(body: dict[str, Any]) -> str:
    def reject_value(value: object) -> None:
        raise InputError(f"A {type(value).__name__} is not JSON serializable. Pass a str, number, list or dict.")

    return json.dumps(body, default=reject_value)


def _drop_none_values(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _parse_error(response: httpx2.Response) -> EvalsiteError | None:
    try:
        problems = [Problem(**problem) for problem in json.loads(response.content)["error"]["problems"]]
    except ValueError, KeyError, TypeError:
        return None
    return ERROR_BY_STATUS.get(response.status_code, UnavailableError)(problems)
