"""Run the web server, and an embedded worker unless EVALSITE_REDIS_URL is set."""

import gc
import ipaddress
import os
import socket
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from importlib import import_module

import click
from django.conf import settings

from evalsite.server.asgi import WsgiAdapter
from evalsite.server.http_server import WebServer, create_listener
from evalsite.server.network_sharing import NetworkListenerManager, list_private_addresses
from evalsite.urls import load_views
from evalsite.worker import run_embedded_worker
from projects.absolute_urls import SHARING_ENVIRON_KEY, is_loopback, save_base_url
from projects.access import get_operator
from projects.secrets import issue_sign_in_path


def run_server(
    host: str,
    port: int,
    always_print_link: bool = False,
    on_link: Callable[[str], object] | None = None,
    redirect_path: str = "",
) -> None:
    """Serve until SIGINT or SIGTERM. Call `initialize_runtime` before importing this module.

    A one-time sign-in link to `redirect_path` is printed, and passed to `on_link`, if `always_print_link` is set
    or the owner has no password.
    """
    listener = create_listener(host, port)
    port = listener.getsockname()[1]
    server_url = _build_server_url(host, port)
    save_base_url(server_url)
    click.echo(f"evalsite keeps its data in {settings.HOME} and listens at {server_url}", err=True)
    application = WsgiAdapter()
    server = WebServer(application)
    load_views()
    # The statistics import it lazily, which would delay the first page that needs it.
    threading.Thread(target=import_module, args=["scipy.special"], daemon=True).start()
    if is_loopback(server_url) and not settings.PUBLIC_URL:
        sharing = NetworkListenerManager(server, server_url, port)
        application.extra_environ[SHARING_ENVIRON_KEY] = sharing
        sharing.restore_listener()
        if sharing.address:
            message = f"It is open to this network at {sharing.address}. Settings, Members closes it."
            click.echo(message, err=True)

    owner = get_operator()
    if always_print_link or not owner.has_usable_password():
        link = server_url + issue_sign_in_path(owner, redirect_path)
        click.echo(f"Sign in with this link, which works once: {link}")
        if on_link:
            # In a thread, because a text-mode browser blocks until the server responds.
            threading.Thread(target=on_link, args=[link], daemon=True).start()
    with nullcontext() if settings.REDIS_URL else run_embedded_worker():
        gc.freeze()  # a full collection of the start-up objects would pause a request for 0.2 s
        is_drained = server.run_until_stopped(listener)
    if not is_drained:
        os._exit(0)  # a normal exit would wait for the blocked request threads


def _build_server_url(host: str, port: int) -> str:
    """Return the URL for users, and add its host name to `ALLOWED_HOSTS`."""
    host_name = f"[{host}]" if ":" in host else host
    with suppress(ValueError):  # `host` is a name
        if ipaddress.ip_address(host).is_unspecified:
            host_name = socket.gethostname()
            settings.ALLOWED_HOSTS += list_private_addresses()
    settings.ALLOWED_HOSTS.append(host_name)
    return settings.PUBLIC_URL or f"http://{host_name}:{port}"
