"""Ways to run `evalsite`."""

import os
import subprocess

import pytest
from click.testing import CliRunner
from django.core.signals import request_finished, request_started
from django.db import close_old_connections

from evalsite.cli.main import main
from testkit.processes import EXECUTABLE


@pytest.fixture
def file_cli():
    """Run a command that needs no database, in this process. Returns click's result."""
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def cli(db, file_cli, monkeypatch):
    """Run a project command in this process, on the test's database."""
    monkeypatch.setattr("evalsite.client.in_process.initialize_runtime", lambda: None)

    def run_command(*arguments):
        # The test's transaction must outlive each request, as it does under Django's test client.
        for signal in (request_started, request_finished):
            signal.disconnect(close_old_connections)
        try:
            return file_cli(*arguments)
        finally:
            for signal in (request_started, request_finished):
                signal.connect(close_old_connections)

    return run_command


class InstalledCommand:
    """The installed command, in real processes, on a data directory of its own."""

    def __init__(self, directory):
        self.directory = directory
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("EVALSITE_", "DJANGO_"))}
        self.env = inherited | {"EVALSITE_HOME": str(directory / "home")}
        self.started = []

    def __call__(self, *arguments, **env):
        command = [EXECUTABLE, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env | env, cwd=self.directory, capture_output=True, text=True, timeout=240
        )

    def start(self, *arguments, **env):
        """Start a command that keeps running. Its standard output is a pipe; its errors go to a file."""
        with (self.directory / f"stderr-{len(self.started)}.log").open("w") as log:
            process = subprocess.Popen(
                [EXECUTABLE, *map(str, arguments)],
                env=self.env | env,
                cwd=self.directory,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.started.append(process)
        return process

    def stop(self):
        for process in self.started:
            process.kill()
            process.communicate()


@pytest.fixture
def installed(tmp_path):
    command = InstalledCommand(tmp_path)
    yield command
    command.stop()
