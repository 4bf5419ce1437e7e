import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evalcore.errors import ConflictError, ForbiddenError, UnavailableError
from evalsite.client import Client, connection
from testkit.processes import find_free_port

OK_RESPONSE = (200, {}, '{"done": true}')
DISCONNECT = None


def build_error_response(status, **headers):
    return status, headers, json.dumps({"error": {"problems": [{"message": "No.", "line": 3}]}})


@pytest.fixture
def connect_to_stub(monkeypatch):
    """A loopback server that returns the given responses in order and records the requests."""
    monkeypatch.setattr(connection, "INITIAL_BACKOFF_SECONDS", 0.001)
    responses, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0))))
            if (response := responses.pop(0)) is not DISCONNECT:
                self.send_response(response[0])
                for name, value in response[1].items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response[2].encode())

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def create_client(*script, **options):
        responses.extend(script)
        return Client(url=f"http://127.0.0.1:{server.server_port}", token="secret\n", **options), requests

    yield create_client
    server.shutdown()
    server.server_close()


def test_client_retries_with_the_same_idempotency_key(connect_to_stub):
    failures = [DISCONNECT, (502, {}, "<html>Bad gateway"), build_error_response(503, **{"Retry-After": "1"})]
    client, requests = connect_to_stub(*failures, OK_RESPONSE, OK_RESPONSE)

    assert client.post("runs/", name="a") == client.post("runs/", name="a") == {"done": True}
    keys = [headers["Idempotency-Key"] for _, headers, _ in requests]
    assert len(set(keys[:4])) == 1 and keys[4] != keys[0]
    assert {(headers["Authorization"], body) for _, headers, body in requests} == {("Bearer secret", b'{"name": "a"}')}


@pytest.mark.parametrize(
    ("response", "error", "expected_message"),
    [
        (build_error_response(401), ForbiddenError, "line 3: No."),
        (build_error_response(409), ConflictError, "line 3: No."),
        (build_error_response(503), UnavailableError, "line 3: No."),
        ((200, {}, "<html>Welcome"), UnavailableError, "without an evalsite JSON body"),
        ((301, {"Location": "/elsewhere/"}, ""), UnavailableError, "redirects to /elsewhere/"),
    ],
)
def test_client_raises_without_retry_when_response_is_final(connect_to_stub, response, error, expected_message):
    client, requests = connect_to_stub(response)

    with pytest.raises(error, match=expected_message):
        client.post("runs/")
    assert len(requests) == 1


def test_client_raises_when_retry_timeout_expires(connect_to_stub):
    client, _ = connect_to_stub(*[DISCONNECT] * 20, patience=0.05)

    with pytest.raises(UnavailableError, match="Cannot reach"):
        client.get("runs/")


def test_each_ignores_the_host_of_the_next_link(connect_to_stub):
    first = {"results": [1], "next": "https://proxy.invalid/runs/?cursor=ab%3D&name=x"}
    client, requests = connect_to_stub((200, {}, json.dumps(first)), (200, {}, '{"results": [2], "next": null}'))

    assert list(client.each("runs/", name="x")) == [1, 2]
    assert requests[1][0].endswith("/runs/?name=x&cursor=ab%3D")


def test_each_supports_page_numbers_and_a_missing_next_key(connect_to_stub):
    first = {"results": [1], "next": "/items/?page=2"}
    client, requests = connect_to_stub((200, {}, json.dumps(first)), (200, {}, '{"results": [2]}'))

    assert list(client.each("items/")) == [1, 2]
    assert requests[1][0].endswith("/items/?page=2")


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:{port}",
        "127.0.0.1:{port}",
        "http://",
        "http://127.0.0.1:{port}/p/default/",
        "http://127.0.0.1:x",
    ],
)
def test_command_exits_4_with_one_line_when_server_is_unreachable(file_cli, monkeypatch, tmp_path, url):
    monkeypatch.setattr(connection, "FIRST_CONNECTION_TIMEOUT_SECONDS", 0)
    monkeypatch.setenv("EVALSITE_URL", url.format(port=find_free_port()))
    (tmp_path / "policy.yaml").write_text("hard: {min_pass_rate: 1}")
    result = file_cli("gate", "--run", "a", "--policy", tmp_path / "policy.yaml")

    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (4, "", 1)


def test_remote_client_does_not_import_django():
    script = (
        "import sys; from evalsite.client import Client; Client(url='http://127.0.0.1:1');"
        "import reporting.gates.schemas, reporting.runs.schemas, ingestion.imports.schemas;"
        "print('django' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
