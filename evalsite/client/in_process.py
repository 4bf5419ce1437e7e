"""Call the API in this process, on the local data directory."""

import os
from collections.abc import Iterable
from typing import Any

import httpx2
lazy from django.core.handlers.wsgi import WSGIHandler

from evalsite.startup import initialize_runtime
from evalweb.environ import FILES_ENVIRON_KEY, IN_PROCESS_ENVIRON_KEY


class InProcessTransport(httpx2.BaseTransport):
    """Files are passed by reference in the request extension `files`, because multipart copies each twice."""

    def __init__(self) -> None:
        # Notebooks run cells in an event loop, where Django rejects queries. This client is synchronous anyway.
        os.environ.setdefault("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        initialize_runtime()

        self._handler = WSGIHandler()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        def call_handler(environ: Any, start_response: Any) -> Iterable[bytes]:
            extra_environ = {IN_PROCESS_ENVIRON_KEY: True, FILES_ENVIRON_KEY: request.extensions.get("files", {})}
            return self._handler(environ | extra_environ, start_response)

        return httpx2.WSGITransport(call_handler).handle_request(request)
