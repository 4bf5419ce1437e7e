import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalsite.server import asgi


@pytest.fixture
def send_request(monkeypatch):
    """Send ASGI messages to the adapter. Return the WSGI environments that it built, and its messages."""
    environs, sent = [], []

    def handle_request(environ, start_response):
        environs.append(environ | {"body": environ["wsgi.input"].read()})
        start_response("200 OK", [])
        return [b""]

    monkeypatch.setattr(asgi, "WSGIHandler", lambda: handle_request)

    async def call_adapter(messages, headers):
        received = asyncio.Queue()
        for message in messages:
            received.put_nowait(message)

        async def send(message):
            sent.append(message)

        scope = {"type": "http", "http_version": "1.1", "method": "POST", "path": "/", "query_string": b""}
        await asgi.WsgiAdapter()(scope | {"headers": headers, "client": ("127.0.0.1", 1)}, received.get, send)

    def run_request(*messages, headers=()):
        with ThreadPoolExecutor() as pool:  # a browser test may have left an event loop in this thread
            pool.submit(asyncio.run, call_adapter(messages, headers)).result()
        return environs, sent

    return run_request


def build_chunk(body=b"", more_body=False):
    return {"type": "http.request", "body": body, "more_body": more_body}


def test_adapter_sets_content_length_when_body_is_chunked(send_request):
    (environ,), _ = send_request(build_chunk(b"abc", more_body=True), build_chunk(b"de"))
    assert (environ["body"], environ["CONTENT_LENGTH"]) == (b"abcde", "5")


def test_adapter_returns_413_when_chunked_body_exceeds_the_limit(send_request, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 4
    environs, (start, body) = send_request(*[build_chunk(b"abc", more_body=True)] * 2)
    assert (environs, start["status"], json.loads(body["body"])["error"]["code"]) == ([], 413, "too_large")


def test_adapter_discards_the_request_when_client_disconnects_mid_body(send_request):
    assert send_request(build_chunk(b"abc", more_body=True), {"type": "http.disconnect"}) == ([], [])


def test_adapter_returns_400_when_body_stalls(send_request, monkeypatch):
    monkeypatch.setattr(asgi, "IDLE_TIMEOUT_SECONDS", 0.01)
    environs, sent = send_request(build_chunk(b"abc", more_body=True))
    assert (environs, sent[0]["status"]) == ([], 400)


@pytest.mark.parametrize(("is_behind_https", "expected"), [(True, "192.0.2.2"), (False, "127.0.0.1")])
def test_adapter_trusts_only_the_address_that_the_proxy_appended(send_request, settings, is_behind_https, expected):
    settings.BEHIND_HTTPS = is_behind_https
    headers = [(b"x-forwarded-for", b"192.0.2.1, 192.0.2.2"), (b"x_forwarded_for", b"192.0.2.3")]
    (environ,), _ = send_request(build_chunk(), headers=headers)
    assert environ["REMOTE_ADDR"] == expected
