import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.evalsite.backup.scripts import PRELUDE
from tests.support.server import empty_postgresql

__all__ = ["empty_postgresql"]


@pytest.fixture
def run_python(installed, request):
    """Run a script on a data directory of its own, with the database backend that the tests use."""
    environment = installed.env.copy()
    if os.environ.get("EVALSITE_TEST_DATABASE_URL"):
        environment["EVALSITE_DATABASE_URL"] = request.getfixturevalue("empty_postgresql")

    def run_script(script, source_directory=None):
        paths = [str(path) for path in (source_directory, Path(__file__).parents[3]) if path]
        result = subprocess.run(
            [sys.executable, "-c", PRELUDE + script],
            env=environment | {"PYTHONPATH": os.pathsep.join(paths)},
            cwd=installed.directory,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run_script
