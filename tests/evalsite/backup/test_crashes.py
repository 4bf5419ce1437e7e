"""Durability after `kill -9` and on a full disk."""

import json
import resource
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx2
import pytest

from testkit import workload
from testkit.processes import EXECUTABLE
from tests.support.server import ServerProcess, create_owner_token

pytestmark = pytest.mark.process

RUBRIC = {
    "name": "fit",
    "criteria": [
        {"id": "fit", "question": "Does it fit?", "scale": "binary", "levels": [{"value": "no"}, {"value": "yes"}]}
    ],
}


def connect_database(installed):
    return closing(sqlite3.connect(installed.directory / "home" / "evalsite.sqlite3", timeout=30))


def query_scalar(installed, sql):
    with connect_database(installed) as database:
        return database.execute(sql).fetchone()[0]


def build_push_command(installed, size, name="run"):
    cases = workload.write_jsonl(installed.directory / "cases.jsonl", workload.build_cases(size))
    outputs = workload.write_jsonl(installed.directory / "outputs.jsonl", workload.build_outputs(size))
    return ["push", "--run", name, "--cases", cases, "--outputs", outputs]


def kill_after_first_write(installed, command, table):
    process = installed.start(*command)
    with connect_database(installed) as database:
        while not database.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchall():
            assert process.poll() is None
            time.sleep(0.005)
    process.kill()
    process.wait()


def count_exported_rows(installed, export_kind):
    return len(installed("export", export_kind, "--run", "run", "--format", "jsonl").stdout.splitlines())


def test_import_is_atomic_when_killed(installed):
    size = 4001  # three of an import's transactions
    create_owner_token(installed)
    push = build_push_command(installed, size)
    kill_after_first_write(installed, push, "cases_output")
    assert count_exported_rows(installed, "outputs") in (0, size)
    assert installed(*push).returncode == 0

    (installed.directory / "rubric.json").write_text(json.dumps(RUBRIC))
    rows = "".join(f"c{n},fit,a,yes\n" for n in range(size))
    (installed.directory / "labels.csv").write_text(f"output_id,criterion,rater,score\n{rows}")
    labels = ["import", "labels", "labels.csv", "--run", "run", "--rubric", "rubric.json"]
    kill_after_first_write(installed, labels, "labeling_label")
    assert count_exported_rows(installed, "labels") in (0, size)
    assert installed(*labels).returncode == 0
    assert count_exported_rows(installed, "labels") == size
    assert query_scalar(installed, "PRAGMA integrity_check") == "ok"


def test_server_retains_acknowledged_labels_when_killed(installed):
    token, server = create_owner_token(installed), ServerProcess(installed)
    api = server.make_api_client(token)
    api.post("runs/", json={"name": "run", "cases": workload.build_cases(200), "outputs": workload.build_outputs(200)})
    api.post("rubrics/", json={"rubric": RUBRIC}).raise_for_status()
    queue = api.post("queues/", json={"runs": ["run"], "rubric": "fit", "size": 200}).raise_for_status().json()
    acknowledged, has_enough_labels = set(), threading.Event()

    def submit_labels():
        with suppress(httpx2.TransportError):
            while True:
                batch = api.post(f"queues/{queue['id']}/next/", json={}).json()
                note = f"assignment {batch['assignments'][0]['id']}"
                body = {"rubric_version_id": queue["rubric_version_id"], "scores": {"fit": "yes"}, "note": note}
                api.post(f"assignments/{note.split()[1]}/labels/", json=body).raise_for_status()
                acknowledged.add(note)
                if len(acknowledged) == 20:
                    has_enough_labels.set()

    with ThreadPoolExecutor() as pool:
        labelling = pool.submit(submit_labels)
        labelling.add_done_callback(lambda _: has_enough_labels.set())
        has_enough_labels.wait(120)
        server.process.kill()
        labelling.result()
    exported = installed("export", "labels", "--run", "run", "--format", "jsonl").stdout.splitlines()
    notes = [json.loads(line)["note"] for line in exported]
    assert len(acknowledged) >= 20
    assert acknowledged <= set(notes)
    assert len(notes) == len(set(notes)) <= len(acknowledged) + 1


def test_commands_fail_without_corruption_when_disk_is_full(installed):
    def run_with_size_limit(size, *command):
        return subprocess.run(
            [EXECUTABLE, *map(str, command)],
            env=installed.env,
            cwd=installed.directory,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )

    installed(*build_push_command(installed, 50))
    installed("backup", "backup.zip")
    backup = (installed.directory / "backup.zip").read_bytes()
    push = build_push_command(installed, 2000, "large")
    for failed in (run_with_size_limit(10**6, *push), run_with_size_limit(10**5, "backup", "backup.zip")):
        assert failed.returncode == 4
        (only_line,) = failed.stderr.splitlines()
        assert only_line.startswith("Error: The disk is full")
    assert (installed.directory / "backup.zip").read_bytes() == backup
    assert not list(installed.directory.glob(".evalsite-*"))
    assert query_scalar(installed, "PRAGMA integrity_check") == "ok"
    assert query_scalar(installed, "SELECT group_concat(name) FROM cases_run WHERE published") == "run"
    assert installed(*push).returncode == 0
