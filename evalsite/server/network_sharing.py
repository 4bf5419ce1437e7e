"""Add a local network listener to a loopback-only server, when the owner requests it in the browser."""

import ipaddress
import socket
import threading

import uvicorn
from django.conf import settings
lazy import psutil

from evalcore.errors import InputError
from evalsite.data_directory import ensure_private_file
from evalsite.server.http_server import WebServer, create_listener
from projects.absolute_urls import save_base_url


def list_private_addresses() -> list[str]:
    """Return this machine's private IPv4 addresses. A public address requires an HTTPS proxy."""
    active_interfaces = {name for name, state in psutil.net_if_stats().items() if state.isup}
    addresses = (
        ipaddress.ip_address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in active_interfaces and entry.family == socket.AF_INET
    )
    return [str(host) for host in addresses if not (host.is_global or host.is_loopback or host.is_link_local)]


class NetworkListenerManager:
    """The shared host is saved in the data directory, so that invitation links still work after a restart."""

    def __init__(self, server: WebServer, local_url: str, port: int) -> None:
        self.address: str | None = None
        self._server, self._local_url, self._port = server, local_url, port
        self._host_file = settings.HOME / "shared-host"
        self._network_server: uvicorn.Server | None = None
        self._lock = threading.Lock()

    def hosts(self) -> list[str]:
        return list_private_addresses()

    def restore_listener(self) -> None:
        if self._host_file.exists() and (host := self._host_file.read_text()) in self.hosts():
            self.start(host)

    def start(self, host: str) -> None:
        if host not in self.hosts():
            raise InputError(f"{host} is not a private network address of this host.")
        with self._lock:
            if self._network_server:
                return
            self._network_server = self._server.add_listener(create_listener(host, self._port))
            settings.ALLOWED_HOSTS.append(host)
            ensure_private_file(self._host_file).write_text(host)
            self.address = f"http://{host}:{self._port}"
            save_base_url(self.address)

    def stop(self) -> None:
        with self._lock:
            if self._network_server:
                self._network_server.should_exit = True
            self._network_server = self.address = None
            self._host_file.unlink(missing_ok=True)
            save_base_url(self._local_url)
