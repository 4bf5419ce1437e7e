"""A second loopback address simulates the network, so no test exposes a server."""

import re
import socket
import sys
import time
from types import SimpleNamespace

import httpx2
import pytest

from evalsite.server.network_sharing import list_private_addresses
from projects.absolute_urls import SHARING_ENVIRON_KEY
from tests.support.members import make_web_client
from tests.support.server import ServerProcess, create_owner_token

NETWORK_HOST = "127.0.0.2"
MEMBERS_PATH = "/p/default/settings/members/"
FAKE_NETWORK_INTERFACE = f"""
import psutil, socket, types
import ipaddress
psutil.net_if_stats = lambda: {{"wifi": types.SimpleNamespace(isup=True)}}
psutil.net_if_addrs = lambda: {{"wifi": [types.SimpleNamespace(family=socket.AF_INET, address="{NETWORK_HOST}")]}}
ipaddress.IPv4Address.is_loopback = property(lambda address: str(address) == "127.0.0.1")
"""


def submit_members_form(browser, **form):
    csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(MEMBERS_PATH).text)[1]
    return browser.post(MEMBERS_PATH, data=form | {"role": "rater", "csrfmiddlewaretoken": csrf})


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex((NETWORK_HOST, port)) == 0


@pytest.mark.process
@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_sharing_serves_the_network_across_restarts_until_stopped(installed):
    (installed.directory / "sitecustomize.py").write_text(FAKE_NETWORK_INTERFACE)
    create_owner_token(installed)
    server = ServerProcess(installed, PYTHONPATH=str(installed.directory))
    with httpx2.Client(base_url=server.url, follow_redirects=True, timeout=60) as browser:
        browser.get(server.link)
        assert f"<option>{NETWORK_HOST}</option>" in browser.get(MEMBERS_PATH).text
        assert "on this computer only" in submit_members_form(browser).text
        assert submit_members_form(browser, share="", host="127.0.0.3").status_code == 400
        assert not is_open(server.port)

        link = re.search(
            r"http://[\d.:]+/invitation/\w+/", submit_members_form(browser, share="", host=NETWORK_HOST).text
        )[0]
        assert link.startswith(f"http://{NETWORK_HOST}:{server.port}/")
        assert httpx2.get(link, timeout=60, trust_env=False).status_code == 200

        server.process.terminate()
        assert server.process.wait(30) == 0
        ServerProcess(installed, port=server.port, PYTHONPATH=str(installed.directory))
        with httpx2.Client(timeout=60, trust_env=False) as remote_client:
            assert remote_client.get(link).status_code == 200
            assert "Open to this network and invite" in submit_members_form(browser, unshare="").text
            deadline = time.monotonic() + 30
            while is_open(server.port) and time.monotonic() < deadline:
                time.sleep(0.02)
            with pytest.raises(httpx2.TransportError):
                remote_client.get(link)
        assert browser.get(MEMBERS_PATH).status_code == 200


def test_sharing_is_forbidden_when_user_is_not_the_operator(member):
    form = {"role": "rater", "share": "", "host": NETWORK_HOST}
    assert (
        make_web_client(member("owner")).post(MEMBERS_PATH, form, **{SHARING_ENVIRON_KEY: object()}).status_code == 403
    )


def test_list_private_addresses_excludes_public_and_inactive_interfaces(monkeypatch):
    hosts = {"lo": "127.0.0.1", "wifi": "192.168.1.20", "public": "8.8.8.8", "unset": "169.254.3.3", "off": "10.0.0.4"}
    entries = {name: [SimpleNamespace(family=socket.AF_INET, address=host)] for name, host in hosts.items()}
    monkeypatch.setattr("psutil.net_if_addrs", lambda: entries)
    monkeypatch.setattr("psutil.net_if_stats", lambda: {name: SimpleNamespace(isup=name != "off") for name in hosts})

    assert list_private_addresses() == ["192.168.1.20"]
