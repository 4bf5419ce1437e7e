"""The ASGI side of the server: it receives each request's body, then calls Django in a thread pool."""

import asyncio
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from wsgiref.types import WSGIEnvironment

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler

from evalcore.errors import EvalsiteError, InputError
from evalsite.server.health import PROBE_PATHS
from evalweb.error_views import build_error_response, build_too_large_error
from evalweb.storage_errors import translate_storage_errors

IDLE_TIMEOUT_SECONDS = 120
PROBE_THREAD_COUNT = 4


class WsgiAdapter:
    """`extra_environ` is added to the WSGI environment of every request."""

    def __init__(self) -> None:
        self.extra_environ: WSGIEnvironment = {}
        self._handler = WSGIHandler()
        self._request_pool = WSGIMiddleware(self._call_handler, workers=settings.WEB_THREADS)
        # A hung database blocks every thread of the request pool.
        self._probe_pool = WSGIMiddleware(self._call_handler, workers=PROBE_THREAD_COUNT)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # In WSGI, X_Forwarded_For would be indistinguishable from X-Forwarded-For.
        headers = [(name, value) for name, value in scope["headers"] if b"_" not in name]
        # Buffering the body keeps a slow upload from occupying a thread.
        with SpooledTemporaryFile(settings.FILE_UPLOAD_MAX_MEMORY_SIZE) as body:
            try:
                _check_body_size(int(dict(headers).get(b"content-length", 0)))
                if not await _receive_body(receive, body):
                    return
            except EvalsiteError as error:
                return await _send_error(send, error)
            pool = self._probe_pool if scope["path"].rstrip("/") in PROBE_PATHS else self._request_pool
            await pool(scope | {"headers": headers, "body": body}, receive, send)

    def _call_handler(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        body = environ["asgi.scope"]["body"]
        # Django reads only CONTENT_LENGTH bytes, which a chunked request does not declare.
        environ |= {"wsgi.input": body, "CONTENT_LENGTH": str(body.tell()), **self.extra_environ}
        body.seek(0)
        if settings.BEHIND_HTTPS:
            # This server has no TLS, so the request came through the proxy, which appends the client's address.
            client_address = environ.get("HTTP_X_FORWARDED_FOR", "").rpartition(",")[2].strip()
            environ |= {"wsgi.url_scheme": "https", "REMOTE_ADDR": client_address or environ["REMOTE_ADDR"]}
        return self._handler(environ, start_response)


async def _receive_body(receive: Any, body: IO[bytes]) -> bool:
    """Write the request body to `body`. Return False if the client disconnected first."""
    while True:
        try:
            async with asyncio.timeout(IDLE_TIMEOUT_SECONDS):
                message = await receive()
        except TimeoutError:
            raise InputError(f"The request body stalled for {IDLE_TIMEOUT_SECONDS} s.") from None
        if message["type"] == "http.disconnect":
            return False
        with translate_storage_errors():
            body.write(message["body"])
        _check_body_size(body.tell())
        if not message["more_body"]:
            return True


def _check_body_size(byte_count: int) -> None:
    if byte_count > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        raise build_too_large_error(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)


async def _send_error(send: Any, error: EvalsiteError) -> None:
    """Send `error` in the API's format and close the connection, which has unread body data."""
    content = build_error_response(error.status, error.code, error.problems).content
    headers = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(content)),
        (b"connection", b"close"),
    ]
    await send({"type": "http.response.start", "status": error.status, "headers": headers})
    await send({"type": "http.response.body", "body": content})
