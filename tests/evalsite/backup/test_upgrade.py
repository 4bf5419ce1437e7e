import json
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
from django.db import connection
from django.db.migrations import RunPython, RunSQL
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock

from evalsite.backup import schema_versions
from evalsite.backup.database_copy import open_scratch_database
from evalsite.data_directory import prepare_sqlite_file
from tests.evalsite.backup.make_first_format import FIRST_FORMAT_DIRECTORY
from tests.evalsite.backup.scripts import FIRST_RELEASE_BACKUP, LOAD_FIRST_RELEASE
from tests.support.server import create_owner_token

PRINT_FACTS = """
import json
from tests.evalsite.backup.make_first_format import collect_facts
initialize_runtime()
print(json.dumps(collect_facts()))
"""
# The current label of each model that the first release named differently.
RENAMED_MODELS = {
    "calibration.DriftWatch": "calibration.DriftMonitor",
    "calibration.GateResult": "reporting.GateResult",
    "calibration.KeptResult": "calibration.CachedResult",
    "calibration.PackedItems": "calibration.ItemArrayCache",
    "calibration.PackedJudgments": "calibration.JudgmentArrayCache",
    "calibration.Proposal": "calibration.JudgeProposal",
    "cases.Answer": "prompts.AssertionResult",
    "cases.Batch": "cases.ImportBatch",
    "cases.Generation": "prompts.Generation",
    "cases.HoldoutOpening": "cases.HoldoutAccess",
    "cases.PendingOutput": "prompts.PendingOutput",
    "cases.Sighting": "cases.JudgeScoreExposure",
    "cases.Variant": "prompts.Variant",
    "judging.Review": "prompts.PromptReview",
    "judging.TrialJudgment": "judging.DiagnosticJudgment",
    "labeling.Disclosure": "labeling.LabelExposure",
    "projects.AnsweredRequest": "projects.IdempotencyRecord",
    "prompts.Call": "model_calls.Call",
    "prompts.Job": "model_calls.Job",
    "prompts.Lease": "model_calls.Lease",
    "prompts.PendingCall": "model_calls.PendingCall",
    "prompts.ProviderBatch": "model_calls.ProviderBatch",
    "prompts.Worker": "model_calls.Worker",
    "prompts.Schedule": "model_calls.PeriodicTaskSchedule",
    "prompts.Spend": "model_calls.DailySpend",
}


def execute_sql(path, script):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return [database.execute(statement).fetchall() for statement in script.split(";")][-1]


def read_schema(path):
    """Return the columns, foreign keys and indexes of each table, ignoring order and generated names."""
    schema = {}
    with closing(sqlite3.connect(path)) as database:

        def read_pragma(pragma, name):
            return database.execute(f"PRAGMA {pragma}('{name}')").fetchall()

        for table, definition in database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
            indexes = {
                (unique, partial, *(column for *_, column in read_pragma("index_info", name)))
                for _, name, unique, _, partial in read_pragma("index_list", table)
            }
            columns = {row[1:] for row in read_pragma("table_info", table)}
            keys = {row[2:] for row in read_pragma("foreign_key_list", table)}
            schema[table] = (columns, keys, indexes, definition.count("CHECK"))
    return schema


@pytest.fixture
def fresh_schema(db, tmp_path):
    with open_scratch_database(tmp_path / "fresh.sqlite3") as database:
        schema_versions.migrate_database(database, schema_versions.get_known_migrations())
    return read_schema(tmp_path / "fresh.sqlite3")


def assert_first_release_facts(printed_facts):
    actual = json.loads(printed_facts)
    expected = json.loads((FIRST_FORMAT_DIRECTORY / "facts.json").read_text())
    row_counts = {RENAMED_MODELS.get(label, label): count for label, count in expected.pop("counts").items()}
    assert row_counts.items() <= actual.pop("counts").items()
    assert actual == expected | {"reproduces": True}


def test_schema_from_models_equals_schema_from_migrations(fresh_schema, tmp_path):
    with open_scratch_database(tmp_path / "migrated.sqlite3") as database:
        schema_versions.replay_migrations(database, schema_versions.get_known_migrations())
        assert schema_versions.get_applied_migrations(database) == schema_versions.get_known_migrations()
    assert read_schema(tmp_path / "migrated.sqlite3") == fresh_schema


def test_migrations_have_only_elidable_data_operations():
    for name, migration in MigrationLoader(None).disk_migrations.items():
        if type(migration).__module__.startswith("django."):
            continue
        assert not migration.replaces, f"{name}: a database that lacks these names would be refused"
        for step in migration.operations:
            if isinstance(step, RunPython | RunSQL) or getattr(step, "database_operations", None):
                assert step.elidable, f"{name}: if an empty database can do without this step, mark it elidable"


@pytest.mark.process
def test_upgrade_preserves_first_release_data(installed, run_python, fresh_schema):
    if connection.vendor == "postgresql":
        assert_first_release_facts(run_python(LOAD_FIRST_RELEASE + PRINT_FACTS))
        return
    with zipfile.ZipFile(FIRST_RELEASE_BACKUP) as backup:
        path = backup.extract("evalsite.sqlite3", installed.directory / "home")
    assert_first_release_facts(run_python(PRINT_FACTS))
    assert read_schema(path) == fresh_schema


@pytest.mark.process
def test_restore_preserves_first_release_data(run_python):
    assert_first_release_facts(run_python("restore_backup(backup, overwrite=False)" + PRINT_FACTS))


@pytest.mark.process
def test_upgrade_writes_a_backup_and_rejects_a_newer_database(installed):
    create_owner_token(installed)
    home = installed.directory / "home"
    database = home / "evalsite.sqlite3"
    assert not (home / "backups").exists()
    execute_sql(database, "DROP TABLE django_session; DELETE FROM django_migrations WHERE app = 'sessions'")
    upgraded = installed("token", "list")
    (backup,) = (home / "backups").iterdir()
    assert (upgraded.returncode, str(backup) in upgraded.stderr) == (0, True)
    assert execute_sql(database, "SELECT count(*) FROM django_session") == [(0,)]
    with zipfile.ZipFile(backup) as zip_file:
        assert "django_session" not in read_schema(zip_file.extract("evalsite.sqlite3", installed.directory))

    execute_sql(database, "INSERT INTO django_migrations (app, name, applied) VALUES ('cases', '9999_later', '2030')")
    refused = installed("token", "list")
    assert (refused.returncode, "newer version" in refused.stderr) == (4, True)
    assert installed("backup", "newer.zip").returncode == 0
    assert "The backup comes from a newer version" in installed("restore", "newer.zip", "--overwrite").stderr
    # The way back from an upgrade: the older backup is brought up to date as it is restored.
    assert installed("restore", backup, "--overwrite").returncode == 0
    assert execute_sql(database, "SELECT count(*) FROM projects_token, django_migrations WHERE app = 'sessions'") == [
        (1,)
    ]


def test_prepare_sqlite_file_waits_for_the_upgrade_lock(tmp_path):
    path = tmp_path / "evalsite.sqlite3"
    with ThreadPoolExecutor() as pool:
        with FileLock(tmp_path / "upgrade.lock"), closing(sqlite3.connect(path)) as first:
            first.execute("BEGIN IMMEDIATE")
            second = pool.submit(prepare_sqlite_file, tmp_path)
            wait([second], timeout=0.2)
        assert execute_sql(second.result(), "PRAGMA journal_mode") == [("wal",)]


def start_concurrently(installed, **env):
    processes = [installed.start("token", "create", **env) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    assert len({process.stdout.read() for process in processes}) == 3


@pytest.mark.process
def test_concurrent_commands_initialize_empty_sqlite_once(installed):
    start_concurrently(installed)


@pytest.mark.services
def test_concurrent_commands_initialize_empty_postgresql_once(installed, empty_postgresql):
    start_concurrently(installed, EVALSITE_DATABASE_URL=empty_postgresql)
