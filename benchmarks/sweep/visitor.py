"""A signed-in owner, whose every request to a server is timed."""

import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2
from django.urls import resolve

API = "/api/v1/projects/default/"


@dataclass(frozen=True)
class RequestTiming:
    method: str
    address: str
    is_page: bool
    seconds: float

    @property
    def route(self) -> str:
        return resolve(urlsplit(self.address).path).route


class TimedClient:
    def __init__(self, http: httpx2.Client) -> None:
        self.http = http
        self.timings: dict[tuple[str, str], RequestTiming] = {}

    def send(self, method: str, address: str, **content: Any) -> httpx2.Response:
        """Send a request. Record only the first success for each URL, since later ones may be cached."""
        request = self.http.build_request(method, address, **content)
        start = time.perf_counter()
        reply = self.http.send(request)
        seconds = time.perf_counter() - start
        if reply.is_server_error:
            reply.raise_for_status()
        # 405 is from an address that only takes a form, and 413 from a queue past its limit.
        if reply.is_success or reply.status_code in (405, 413):
            is_html = "text/html" in reply.headers.get("Content-Type", "")
            is_page = is_html and "Content-Disposition" not in reply.headers
            self.timings.setdefault((method, address), RequestTiming(method, address, is_page, seconds))
        return reply

    def call(self, method: str, path: str, /, **body: Any) -> Any:
        reply = self.send(method, path if path.startswith("/") else API + path, json=body or None)
        if reply.is_error:
            raise RuntimeError(f"{method} {path}: {reply.text}")
        return reply.json() if reply.content else None

    def post(self, path: str, /, **body: Any) -> Any:
        return self.call("POST", path, **body)

    def get_first_row(self, path: str) -> Any:
        """The first row of a list, which is not timed."""
        return self.http.get(API + path).raise_for_status().json()["results"][0]
