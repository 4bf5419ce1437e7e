import json
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest

from tests.support.server import ServerProcess, create_owner_token

pytestmark = pytest.mark.process

PASSWORD = "four green bottles"
LOG_OUTBOUND_SOCKETS = """
import sys
EVENTS = ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
def watch(event, details):
    if event in EVENTS:
        print("outward", event, details, file=sys.stderr)
sys.addaudithook(watch)
print("watching sockets", file=sys.stderr)
"""
PRODUCTION_ENV = {"EVALSITE_PUBLIC_URL": "https://evals.example.com"}


def test_serve_prints_sign_in_link_and_stops_gracefully(installed):
    home = installed.directory / "home"
    home.mkdir(mode=0o755)
    (installed.directory / "sitecustomize.py").write_text(LOG_OUTBOUND_SOCKETS)
    server = ServerProcess(installed, EVALSITE_LOG_LEVEL="info", PYTHONPATH=str(installed.directory))
    with httpx2.Client(base_url=server.url, follow_redirects=True) as browser:
        assert "Welcome to evalsite" in browser.get(server.link).text
        csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/account/").text)[1]
        form = {"password": PASSWORD, "again": PASSWORD, "csrfmiddlewaretoken": csrf}
        assert "Your password is set" in browser.post("/account/", data=form).text
    assert not [path.name for path in home.iterdir() if path.stat().st_mode & 0o077]

    second = installed("serve", "--port", server.port)
    assert (second.returncode, "--port" in second.stderr) == (4, True)

    token = create_owner_token(installed)
    body = json.dumps({"name": "late", "outputs": [{"case_id": "a", "input": "Go", "output": "x"}]})
    with socket.create_connection(("127.0.0.1", server.port)) as upload:
        upload.sendall(
            f"POST /api/v1/projects/default/runs/ HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        assert b"100 Continue" in upload.recv(1000)
        server.process.send_signal(signal.SIGTERM)
        while is_listening(server.port):
            time.sleep(0.02)
        upload.sendall(body.encode())
        assert b"201 Created" in upload.recv(1000)
    assert server.process.wait(30) == 0

    log = (installed.directory / "stderr-0.log").read_text()
    assert "watching sockets" in log
    assert "outward" not in log
    assert json.loads(log.splitlines()[2])["route"] == "signin/<str:secret>/"
    assert not any(secret in log for secret in (token, PASSWORD, server.link.split("/")[-2]))

    restarted = installed.start("serve", "--port", server.port)
    while not is_listening(server.port):
        time.sleep(0.02)
    assert httpx2.get(f"{server.url}/readyz", timeout=60).status_code == 200
    restarted.terminate()
    assert restarted.stdout.read() == ""  # no link, now that there is a password


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_serve_sets_secure_cookies_and_allows_local_commands_when_behind_https(installed):
    server = ServerProcess(installed, **PRODUCTION_ENV)
    assert server.link.startswith("https://evals.example.com/signin/")
    path = server.link.removeprefix(PRODUCTION_ENV["EVALSITE_PUBLIC_URL"])
    response = httpx2.get(server.url + path, headers={"Host": "evals.example.com"}, timeout=60)
    cookies = response.headers.get_list("Set-Cookie")
    assert len(cookies) == 2
    assert all("Secure" in cookie for cookie in cookies)
    assert "max-age" in response.headers["Strict-Transport-Security"]
    assert create_owner_token(installed, **PRODUCTION_ENV).startswith("evs_")

    with socket.create_connection(("127.0.0.1", server.port)) as upload:
        upload.sendall(b"POST /api/v1/projects/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
        raw_response = upload.makefile().read()
    assert raw_response.startswith("HTTP/1.1 413")
    assert "256 MB" in json.loads(raw_response.partition("\n\n")[2])["error"]["message"]


def test_deploy_check_passes_with_production_settings(installed):
    manage = Path(__file__).parents[3] / "manage.py"
    command = [sys.executable, manage, "check", "--deploy", "--fail-level", "WARNING"]
    result = subprocess.run(command, env=installed.env | PRODUCTION_ENV, capture_output=True, text=True)
    assert "no issues (0 silenced)" in result.stdout, result.stderr
