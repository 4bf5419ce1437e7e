"""Keep the calls in flight within the process's limit on open files."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
lazy import resource  # absent on Windows

# select(), which the web server uses, cannot watch a descriptor above this.
TARGET_OPEN_FILE_LIMIT = 1024
# The rest is left for database connections, event loops and the web server's clients.
USABLE_FRACTION = 0.7

_active_consumers: set[object] = set()


@contextmanager
def register_descriptor_consumer(consumer: object) -> Iterator[None]:
    """Count `consumer` among those that share this process's descriptors."""
    _active_consumers.add(consumer)
    try:
        yield
    finally:
        _active_consumers.discard(consumer)


def get_descriptor_quota() -> int:
    """Return the number of descriptors that each registered consumer may hold."""
    return int(_raise_open_file_limit() * USABLE_FRACTION) // max(len(_active_consumers), 1)


def _raise_open_file_limit() -> int:
    """Raise the soft limit to `TARGET_OPEN_FILE_LIMIT` where the hard limit allows, and return it."""
    if sys.platform == "win32":
        return sys.maxsize

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft_limit == resource.RLIM_INFINITY:
        return sys.maxsize
    is_unlimited = hard_limit == resource.RLIM_INFINITY
    target = TARGET_OPEN_FILE_LIMIT if is_unlimited else min(TARGET_OPEN_FILE_LIMIT, hard_limit)
    if soft_limit < target:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (target, hard_limit))
            return target
    return soft_limit
