"""The HTTP server: one uvicorn instance for each listening socket, which share an ASGI application."""

import signal
import socket
import threading
import time

import click
import uvicorn

from evalcore.errors import UnavailableError
from evalsite.server.asgi import IDLE_TIMEOUT_SECONDS, WsgiAdapter

SHUTDOWN_TIMEOUT_SECONDS = 20
MAX_CONNECTIONS = 800


def create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UnavailableError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --port or --host."
        ) from None
    # Accepted sockets inherit these. asyncio sets TCP_NODELAY only on sockets that it created.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener


class WebServer:
    """Each uvicorn instance runs in its own thread, so any thread can add or remove a listener."""

    def __init__(self, application: WsgiAdapter) -> None:
        self._config = uvicorn.Config(
            application,
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            headers=[("Server", "evalsite")],
            limit_concurrency=MAX_CONNECTIONS,
            timeout_keep_alive=IDLE_TIMEOUT_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        self._config.load()
        self._threads: dict[uvicorn.Server, threading.Thread] = {}

    def add_listener(self, listener: socket.socket) -> uvicorn.Server:
        """Serve on `listener` until shutdown, or until the returned server's `should_exit` is set."""
        server = uvicorn.Server(self._config)
        thread = threading.Thread(target=server.run, args=[[listener]], name="uvicorn", daemon=True)
        thread.start()
        self._threads[server] = thread
        return server

    def run_until_stopped(self, listener: socket.socket) -> bool:
        """Serve until SIGINT or SIGTERM, then drain requests. Return False if the shutdown timeout expired."""
        main_server = self.add_listener(listener)

        def handle_signal(signal_number: int, frame: object) -> None:
            main_server.should_exit = True
            signal.signal(signal_number, signal.SIG_DFL)  # a second signal terminates the process

        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, handle_signal)
        while not main_server.should_exit:
            if not self._threads[main_server].is_alive():
                raise UnavailableError("The HTTP server thread exited unexpectedly. See the log.")
            time.sleep(0.1)
        click.echo("Finishing in-flight requests. To stop immediately, press Ctrl-C again.", err=True)
        deadline, threads = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS, self._threads.copy()
        for server in threads:
            server.should_exit = True
        for thread in threads.values():
            thread.join(max(deadline - time.monotonic(), 0))
        return not any(thread.is_alive() for thread in threads.values())
