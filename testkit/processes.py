"""Helpers for starting subprocesses, without a dependency on pytest."""

import socket
import sys
from pathlib import Path

EXECUTABLE = str(Path(sys.executable).with_name("evalsite"))


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
