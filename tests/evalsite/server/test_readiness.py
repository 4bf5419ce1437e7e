import resource
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from tests.support.server import ServerProcess, create_owner_token

pytestmark = pytest.mark.process


def test_readyz_returns_503_while_the_database_hangs_or_cannot_grow(installed):
    token, server = create_owner_token(installed), ServerProcess(installed, EVALSITE_WEB_THREADS="1")
    database_path = installed.directory / "home" / "evalsite.sqlite3"

    def get_readiness():
        response = httpx2.get(f"{server.url}/readyz", timeout=10)
        return response.status_code, response.json()["status"]

    assert server.make_api_client(token).get("runs/").status_code == 200
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(database_path, timeout=30)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        blocked_write = pool.submit(server.make_api_client(token).post, "datasets/", json={"name": "tasks"})
        time.sleep(0.5)  # for that request to occupy the only web thread
        assert get_readiness() == (503, "database timeout")
        assert not blocked_write.done()
    assert blocked_write.result().status_code == 201
    time.sleep(0.3)  # for the blocked check to end
    assert get_readiness() == (200, "ok")

    size_limit = database_path.stat().st_size
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size_limit, resource.RLIM_INFINITY))
    assert get_readiness() == (503, "disk full")
