"""Erasure with real commits, so that SQLite's own files can be searched."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection

from evalsite.privacy.retention import apply_retention
from projects.models import IdempotencyRecord
from projects.tasks import delete_expired_records
from tests.support.erasure import (
    API,
    CASE,
    NEIGHBOUR,
    find_columns_containing,
    get_run_figures,
    move_timestamps_back,
    post_erasure,
)
from tests.support.seeded_project import SeededProject


def is_in_database_files(database, marker):
    return any(marker.encode() in path.read_bytes() for path in database.parent.glob(f"{database.name}*"))


def test_erasure_removes_text_from_the_database_and_its_files(transactional_db, access):
    world = SeededProject(access)
    row = {"output_id": CASE, "criterion": "clear", "rater": "script-c", "score": "pass", "note": "-"}
    body = {"kind": "labels", "run": "second", "rubric_name": "quality", "file": [row]}
    world.api.post(f"{API}/imports/", body, headers={"Idempotency-Key": "once"})
    IdempotencyRecord.objects.update(body=world.get_marker(CASE).encode())
    before = get_run_figures(world)
    columns_before = find_columns_containing(world.get_marker(CASE))
    assert columns_before >= {
        "cases_case.input",
        "cases_output.checks",
        "judging_judgeversion.instructions",
        "judging_judgment.error",
        "labeling_ruling.note",
        "model_calls_call.request",
        "model_calls_job.shared",
    }
    assert post_erasure(world, confirm="").status_code == 409
    assert post_erasure(world, "unknown").status_code == 404
    assert find_columns_containing(world.get_marker(CASE)) == columns_before

    assert "regressions" in post_erasure(world).json()["datasets"]
    assert find_columns_containing(world.get_marker(CASE)) == set()
    assert "cases_output.text" in find_columns_containing(world.get_marker(NEIGHBOUR))
    assert get_run_figures(world) == before
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        assert not is_in_database_files(database, world.get_marker(CASE))
        assert is_in_database_files(database, world.get_marker(NEIGHBOUR))
        # A long read, such as a backup, blocks WAL truncation until the next `apply_retention`.
        with closing(sqlite3.connect(database)) as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM cases_case")
            post_erasure(world, NEIGHBOUR)
        assert is_in_database_files(database, world.get_marker(NEIGHBOUR))
        apply_retention()
        assert not is_in_database_files(database, world.get_marker(NEIGHBOUR))

    # The stored reply is gone, but a retry still does not run twice.
    assert world.api.post(f"{API}/imports/", body, headers={"Idempotency-Key": "once"}).status_code == 409
    move_timestamps_back(2)
    delete_expired_records()
    assert not IdempotencyRecord.objects.exists()
