import gc
import os
from pathlib import Path

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from hypothesis import HealthCheck, settings

from evalsite.backup.schema_versions import get_known_migrations

pytest_plugins = [
    "tests.support.standin",
    "tests.support.browser",
    "tests.support.commands",
    "tests.support.members",
    "tests.support.runs",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The directory of public data sets and other tools' files, which is not part of this repository."""
    if not os.environ.get("EVALSITE_REFERENCE"):
        pytest.skip("EVALSITE_REFERENCE does not name the directory of public reference data")
    return Path(os.environ["EVALSITE_REFERENCE"]).resolve()


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Record every migration as applied, since the tables are created from the models."""
    with django_db_blocker.unblock():
        recorder = MigrationRecorder(connection)
        for app_label, name in get_known_migrations():
            recorder.record_applied(app_label, name)


def pytest_xdist_auto_num_workers(config):
    """Run named paths in process. For the whole suite, an extra worker uses the time that others spend waiting."""
    return 0 if config.option.file_or_dir else min(os.process_cpu_count() + 1, 8)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start the longest tests first, so that no core is idle at the end of a parallel run."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


def pytest_collection_finish():
    """Collect garbage as rarely as the installed command does."""
    gc.set_threshold(50_000, 20, 20)


def pytest_runtest_setup(item):
    services = ("EVALSITE_TEST_DATABASE_URL", "EVALSITE_TEST_REDIS_URL")
    if item.get_closest_marker("services") and not all(map(os.environ.get, services)):
        pytest.skip(f"needs {' and '.join(services)}")
