import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from evalcore.errors import InputError
from evalsite.backup.restore import restore_backup
from evalsite.backup.safety_copies import build_safety_copy_path, delete_expired_copies
from testkit import workload
from tests.evalsite.backup.make_first_format import FIRST_FORMAT_DIRECTORY
from tests.support.server import ServerProcess, create_owner_token

BACKUP = FIRST_FORMAT_DIRECTORY / "backup.zip"
LAST_IDS = "SELECT name, seq FROM sqlite_sequence WHERE seq AND name <> 'django_migrations'"


def get_report(installed, **env):
    return json.loads(installed("report", "--run", "first", "--json", **env).stdout)


def read_backup_rows(backup, output_directory):
    with zipfile.ZipFile(backup) as zip_file:
        path = zip_file.extract("evalsite.sqlite3", output_directory / backup.stem)
    with closing(sqlite3.connect(path)) as database:
        assert not database.execute("PRAGMA foreign_key_check").fetchall()
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        database.row_factory = sqlite3.Row
        return {
            name: [dict(row) for row in database.execute(f"SELECT * FROM {name} ORDER BY 1")]
            for (name,) in names
            if name not in ("django_migrations", "sqlite_sequence")
        } | {"last ids": dict(map(tuple, database.execute(LAST_IDS)))}


def run_backup_under_load(installed, **env):
    """Back up a server during pushes, check the backup, and return the server's run report."""
    assert installed("restore", BACKUP, **env).returncode == 0
    token, server = create_owner_token(installed, **env), ServerProcess(installed, **env)
    api, done = server.make_api_client(token), threading.Event()
    session = httpx2.get(server.link, timeout=60).cookies["evalsite_session"]
    served = api.get("runs/1/report/").json()

    def push_repeatedly():
        while not done.wait(0.05):
            body = {"name": str(time.time()), "cases": workload.build_cases(20), "outputs": workload.build_outputs(20)}
            api.post("runs/", json=body).raise_for_status()

    with ThreadPoolExecutor() as pool:
        pushing = pool.submit(push_repeatedly)
        result = installed("backup", "busy.zip", **env)
        done.set()
    pushing.result()
    assert result.returncode == 0, result.stderr
    assert "Stop the server" in installed("restore", "busy.zip", "--overwrite", **env).stderr
    server.process.terminate()
    server.process.wait(60)

    rows = read_backup_rows(installed.directory / "busy.zip", installed.directory)
    assert session.encode() not in zipfile.Path(installed.directory / "busy.zip", "evalsite.sqlite3").read_bytes()
    pushed = [run["id"] for run in rows["cases_run"][3:] if run["published"]]
    assert pushed
    assert sum(item["run_id"] in pushed for item in rows["cases_item"]) == 20 * len(pushed)
    return served


@pytest.mark.process
@pytest.mark.slow
def test_backup_is_consistent_when_server_is_busy(installed):
    served = run_backup_under_load(installed)
    assert (installed.directory / "busy.zip").stat().st_mode & 0o077 == 0
    result = installed("restore", "busy.zip")
    assert (result.returncode, "--overwrite" in result.stderr) == (2, True)

    # A damaged database is replaced, and kept aside.
    (installed.directory / "home" / "evalsite.sqlite3").write_bytes(b"not a database" * 1000)
    assert "damaged" in installed("token", "list").stderr
    assert "--ignore-unreadable" in installed("restore", "busy.zip", "--overwrite").stderr
    assert installed("restore", "busy.zip", "--overwrite", "--ignore-unreadable").returncode == 0
    (safety_copy,) = (installed.directory / "home" / "backups").glob("before-restore-*/evalsite.sqlite3")
    assert safety_copy.read_bytes().startswith(b"not a database")
    assert get_report(installed) == served

    (installed.directory / "notes.txt").write_text("mine")
    assert installed("backup", "notes.txt").returncode == 2
    assert (installed.directory / "notes.txt").read_text() == "mine"


@pytest.mark.services
def test_backup_round_trips_every_row_through_postgresql(installed, empty_postgresql):
    postgresql = {"EVALSITE_DATABASE_URL": empty_postgresql}
    installed("restore", BACKUP)
    installed("backup", "sqlite.zip")
    assert run_backup_under_load(installed, **postgresql) == get_report(installed)

    assert installed("restore", "sqlite.zip", **postgresql).returncode == 2
    assert installed("restore", "sqlite.zip", "--overwrite", **postgresql).returncode == 0
    installed("backup", "postgresql.zip", **postgresql)
    sqlite_rows, postgresql_rows = (
        read_backup_rows(installed.directory / name, installed.directory) for name in ("sqlite.zip", "postgresql.zip")
    )
    # The owner has signed in since, which a restore keeps along with their password.
    assert postgresql_rows["projects_user"][0]["last_login"]
    sqlite_rows["projects_user"][0]["last_login"] = postgresql_rows["projects_user"][0]["last_login"]
    assert sqlite_rows == postgresql_rows
    assert sqlite_rows["last ids"]["model_calls_pendingcall"] > len(sqlite_rows["model_calls_pendingcall"])
    (replaced,) = (installed.directory / "home" / "backups").glob("before-restore-*.zip")
    assert len(read_backup_rows(replaced, installed.directory)["cases_run"]) > len(sqlite_rows["cases_run"])


def corrupt_middle(content):
    middle = len(content) // 2
    return content[:middle] + content[middle : middle + 40][::-1] + content[middle + 40 :]


@pytest.mark.parametrize("corrupt", [corrupt_middle, lambda content: content[:-200], lambda content: b""])
def test_restore_changes_nothing_when_backup_is_corrupt(project, tmp_path, corrupt):
    (tmp_path / "backup.zip").write_bytes(corrupt(BACKUP.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        restore_backup(tmp_path / "backup.zip", overwrite=True)
    project.refresh_from_db()


@pytest.mark.parametrize(("name", "content"), [("evalsite.sqlite3", "text"), ("evalsite.sqlite3", ""), ("other", "")])
def test_restore_rejects_an_unrelated_zip_file(db, tmp_path, name, content):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as zip_file:
        zip_file.writestr(name, content)
    with pytest.raises(InputError, match="not an evalsite backup"):
        restore_backup(tmp_path / "other.zip", overwrite=True)


def test_delete_expired_copies_spares_recent_and_manual_copies(settings, tmp_path):
    settings.HOME = tmp_path
    old, recent, own = (build_safety_copy_path(name, ".zip") for name in ("before-upgrade", "before-upgrade", "mine"))
    for path in (old, recent, own):
        path.touch()
    for path in (old, own):
        os.utime(path, (0, time.time() - 31 * 24 * 3600))
    delete_expired_copies()
    assert set(old.parent.iterdir()) == {recent, own}


def test_restore_rejects_dangling_foreign_keys(db, tmp_path):
    with zipfile.ZipFile(BACKUP) as zip_file:
        path = zip_file.extract("evalsite.sqlite3", tmp_path)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("DELETE FROM cases_item")
    with zipfile.ZipFile(tmp_path / "broken.zip", "w") as zip_file:
        zip_file.write(path, "evalsite.sqlite3")
    with pytest.raises(InputError, match="damaged"):
        restore_backup(tmp_path / "broken.zip", overwrite=False)


@pytest.mark.process
def test_backup_leaves_no_file_when_killed(installed):
    create_owner_token(installed)
    output_directory = installed.directory / "output"
    output_directory.mkdir()
    script = (
        "import os, pathlib, zipfile; from evalsite.startup import initialize_runtime; initialize_runtime();"
        "from evalsite.backup.archive import write_backup;"
        "zipfile.ZipFile.close = lambda archive: os.kill(os.getpid(), 9);"
        "write_backup(pathlib.Path('backup.zip').resolve())"
    )

    assert subprocess.run([sys.executable, "-c", script], env=installed.env, cwd=output_directory).returncode == -9
    assert list(output_directory.iterdir()) == []
