"""Worker processes that are killed or lose their services. Every judgment must be stored exactly once."""

import csv
import io
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import psycopg
import pytest
import redis

from testkit.processes import find_free_port
from testkit.standin import KEY
from tests.judging.support import get_output_number, wait_until, write_judge, write_outputs
from tests.support.server import ServerProcess, create_owner_token, empty_postgresql  # noqa: F401

pytestmark = pytest.mark.process

OUTPUT_COUNT, CONCURRENCY = 600, 8
EXPIRE_LEASE = "UPDATE model_calls_lease SET expires_at = '2000-01-01'"


@pytest.fixture
def judge_command(installed, standin, tmp_path):
    """Return the command's arguments. Calls are slow until `assert_run_completes`."""
    installed.env |= standin.env
    standin.latency = 0.4
    standin.answer = lambda request: request.build_verdict("pass" if get_output_number(request) % 2 else "fail")
    write_outputs(tmp_path, OUTPUT_COUNT)
    return ["judge", "--run", "r", "--judge", write_judge(tmp_path), "--concurrency", CONCURRENCY]


def push_run(installed, name="r"):
    assert installed("push", "--run", name, "--outputs", "outputs.jsonl").returncode == 0


def wait_for_more_calls(standin, count=2 * CONCURRENCY):
    target = standin.calls + count
    wait_until(lambda: standin.calls >= target)


def assert_run_completes(installed, standin, judge_command, **env):
    standin.latency = 0
    result = installed(*judge_command, "--wait", "--json", **env)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["scored"] == OUTPUT_COUNT
    rows = csv.DictReader(io.StringIO(installed("export", "judgments", "--run", "r").stdout.lstrip("\ufeff")))
    expected = [(f"c{n}", "pass" if n % 2 else "fail") for n in range(OUTPUT_COUNT)]
    assert sorted((row["output_id"], row["score"]) for row in rows) == sorted(expected)


@pytest.mark.slow
def test_waiting_command_completes_job_when_server_is_killed(installed, standin, judge_command):
    push_run(installed)
    server = ServerProcess(installed)
    assert installed(*judge_command).returncode == 0  # a separate process, so the server must find the job by polling
    wait_for_more_calls(standin, 3 * CONCURRENCY)
    server.process.kill()
    server.process.wait()
    home = installed.directory / "home"
    with closing(sqlite3.connect(next(home.glob("*.sqlite3")), isolation_level=None)) as database:
        assert database.execute(EXPIRE_LEASE).rowcount == 1  # avoids waiting for the lease to expire
    assert_run_completes(installed, standin, judge_command)
    assert OUTPUT_COUNT < standin.calls <= OUTPUT_COUNT + 2 * CONCURRENCY
    files = [path for path in installed.directory.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)


@pytest.fixture
def disposable_redis(tmp_path):
    """A Redis that a test may flush and stop."""
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not on PATH")
    port = find_free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if b"Ready to accept" in line)
        yield process, f"redis://127.0.0.1:{port}"
        process.kill()


@pytest.fixture
def cluster(installed, empty_postgresql, disposable_redis, judge_command):  # noqa: F811
    """Yield two workers that share one judge run on PostgreSQL and Redis, and a database connection."""
    installed.env |= {"EVALSITE_DATABASE_URL": empty_postgresql, "EVALSITE_REDIS_URL": disposable_redis[1]}
    push_run(installed)
    workers = [installed.start("worker"), installed.start("worker")]
    with psycopg.connect(empty_postgresql, autocommit=True) as database:
        wait_until(lambda: len(database.execute("SELECT FROM model_calls_worker").fetchall()) == 2)
        assert installed(*judge_command).returncode == 0
        wait_until(lambda: len(database.execute("SELECT FROM model_calls_lease WHERE slots > 0").fetchall()) == 2)
        yield workers, database


NO_KEY = {"ANTHROPIC_API_KEY": ""}  # so that the waiting command leaves the calls to the workers


@pytest.mark.services
def test_workers_complete_job_when_connections_drop_and_redis_stops(
    installed, standin, judge_command, cluster, disposable_redis
):
    _, database = cluster
    for _ in range(2):
        database.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = 'evalsite'"
        )
        wait_for_more_calls(standin)
    redis.Redis.from_url(disposable_redis[1]).flushall()
    wait_for_more_calls(standin)
    disposable_redis[0].kill()
    wait_for_more_calls(standin)

    api = ServerProcess(installed).make_api_client(create_owner_token(installed))
    rows = [{"case_id": "x", "input": "Q", "output": "A"}]
    assert api.post("runs/", json={"name": "late", "outputs": rows}).status_code == 201
    queue = api.post("queues/", json={"runs": ["late"], "rubric": "correct", "size": 1}).json()
    assignment_batch = api.post(f"queues/{queue['id']}/next/", json={}).json()
    label = {"rubric_version_id": assignment_batch["rubric_version_id"], "scores": {"correct": "pass"}}
    assert api.post(f"assignments/{assignment_batch['assignments'][0]['id']}/labels/", json=label).is_success
    api.post("judges/", json={"judge": {"name": "offline", "rubric": "correct", "model": "demo"}})
    late = api.post("judge-runs/", json={"run": "late", "judge": "offline"}).json()
    wait_until(lambda: api.get(f"judge-runs/{late['id']}/").json()["scored"] == 1)

    assert_run_completes(installed, standin, judge_command, **NO_KEY)
    assert standin.calls == OUTPUT_COUNT
    assert standin.peak_in_flight <= CONCURRENCY


@pytest.mark.services
def test_job_resumes_when_one_worker_is_killed_and_other_is_terminated(installed, standin, judge_command, cluster):
    (killed, stopped), database = cluster
    assert installed("worker", "--check").returncode == 0
    killed.kill()
    stopped.terminate()
    assert stopped.wait() == 0
    assert database.execute(EXPIRE_LEASE).rowcount == 1  # the terminated worker released its lease
    assert_run_completes(installed, standin, judge_command)
    assert OUTPUT_COUNT <= standin.calls <= OUTPUT_COUNT + CONCURRENCY
