"""Absolute URLs for links that are opened from a terminal, a pull request or a chat."""

from typing import Protocol
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest

from evalweb.environ import IN_PROCESS_ENVIRON_KEY

DEFAULT_BASE_URL = "http://127.0.0.1:8000"
# Set in the WSGI environ by a server that listens on loopback only. No HTTP header maps to this key.
SHARING_ENVIRON_KEY = "evalsite.sharing"


class NetworkSharingControl(Protocol):
    """Exposes a loopback server to the local network on one of its host addresses."""

    address: str | None

    def hosts(self) -> list[str]: ...
    def start(self, host: str) -> None: ...
    def stop(self) -> None: ...


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def save_base_url(base_url: str) -> None:
    path = settings.HOME / "address"
    if not path.exists() or path.read_text() != base_url:
        path.touch(mode=0o600)
        path.write_text(base_url)


def build_absolute_url(request: HttpRequest | None, path: str) -> str:
    """Prefer `PUBLIC_URL`, then the host of `request`, then the base URL saved by the last server.

    The saved URL also takes precedence over a loopback request host, unless it is loopback too.
    """
    if settings.PUBLIC_URL:
        return settings.PUBLIC_URL + path
    base_url_file = settings.HOME / "address"
    saved_url = (base_url_file.read_text() if base_url_file.exists() else DEFAULT_BASE_URL) + path
    if request is None or request.META.get(IN_PROCESS_ENVIRON_KEY):
        return saved_url
    request_url = request.build_absolute_uri(path)
    return saved_url if is_loopback(request_url) and not is_loopback(saved_url) else request_url
