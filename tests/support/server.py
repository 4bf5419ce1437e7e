"""A real server on its own data directory."""

import os
import uuid
from urllib.parse import urlsplit

import httpx2
import psycopg
import pytest

from testkit.processes import find_free_port


class ServerProcess:
    def __init__(self, installed, *, port=None, **env):
        self.port = port or find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = installed.start("serve", "--port", self.port, **env)
        self.link = self.process.stdout.readline().split()[-1]

    def make_api_client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.Client(base_url=f"{self.url}/api/v1/projects/default/", headers=headers, timeout=60)


def create_owner_token(installed, **env):
    return installed("token", "create", "--role", "owner", **env).stdout.strip()


@pytest.fixture
def empty_postgresql():
    """The address of a new database."""
    server, name = os.environ["EVALSITE_TEST_DATABASE_URL"], f"test_evalsite_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield urlsplit(server)._replace(path=name).geturl()
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
