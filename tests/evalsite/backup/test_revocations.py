import shutil
import zipfile
from pathlib import Path
from weakref import WeakSet

import pytest
from django.db import connection
from django.db.backends.signals import connection_created
from django.test import Client
from django.utils import timezone

from cases.models import Case, Output
from evalsite.backup.archive import write_backup
from evalsite.backup.restore import restore_backup
from evalsite.backup.safety_copies import build_safety_copy_path
from projects.accounts.services import set_active, set_password
from projects.models import Invitation, Project, User
from projects.secrets import issue_sign_in_path, issue_token
from tests.judging.support import make_judge
from tests.support.erasure import (
    API,
    CASE,
    NEIGHBOUR,
    find_columns_containing,
    get_run_figures,
    move_timestamps_back,
    post_erasure,
)
from tests.support.members import make_api_client
from tests.support.seeded_project import SeededProject

pytestmark = pytest.mark.django_db(transaction=True)

# Every worker imports this module at collection, before any test connects.
OPENED_CONNECTIONS = WeakSet()
connection_created.connect(lambda connection, **_: OPENED_CONNECTIONS.add(connection), weak=False)


@pytest.fixture(autouse=True)
def remove_safety_copies(settings):
    """A later test's erasure would otherwise rewrite them."""
    yield
    shutil.rmtree(settings.HOME / "backups", ignore_errors=True)


@pytest.fixture(autouse=True)
def close_other_connections(transactional_db):
    """A restore refuses a database that is in use, and idle threads of earlier tests may still be connected."""
    for database in list(OPENED_CONNECTIONS):
        database.inc_thread_sharing()
        database.close()
        database.dec_thread_sharing()


def test_restore_recovers_deleted_rows_and_preserves_revocations(access, member, tmp_path):
    world, project = SeededProject(access), access.project
    members_by_name = {name: member("editor", name) for name in ("stays", "removed", "demoted", "inactive", "robbed")}
    clients = {name: make_api_client(person) for name, person in members_by_name.items()}
    members = dict(project.memberships.values_list("user__username", "pk"))
    link, before = issue_sign_in_path(access.user), get_run_figures(world)
    write_backup(tmp_path / "backup.zip")

    post_erasure(world)
    world.api.delete(f"{API}/tokens/{members_by_name['robbed'].user.tokens.get().pk}/")
    set_password(members_by_name["robbed"].user, "four green bottles")
    world.api.delete(f"{API}/members/{members['removed']}/")
    world.api.patch(f"{API}/members/{members['demoted']}/", {"role": "rater"})
    set_active(members_by_name["inactive"].user, False, access.user)
    world.api.delete(f"{API}/invitations/{world.ids['invitation_id']}/")
    world.api.patch(f"{API}/datasets/{world.ids['dataset_id']}/", {"privacy": "restricted"})
    world.api.put(f"{API}/retention/", {"days": 90})
    assert world.api.delete(f"{API}/runs/{world.ids['run_id']}/?confirm=first").status_code == 204

    for _ in range(2):
        assert not restore_backup(tmp_path / "backup.zip", overwrite=True).unknown_projects

        assert find_columns_containing(world.get_marker(CASE)) == set()
        assert find_columns_containing(f"{world.get_marker(NEIGHBOUR)}first")
        assert get_run_figures(world) == before
        statuses = {name: client.get(f"{API}/runs/").status_code for name, client in clients.items()}
        assert statuses == {"stays": 200, "removed": 401, "demoted": 403, "inactive": 401, "robbed": 401}
        assert not project.memberships.filter(user__username="removed").exists()
        assert User.objects.get(username="robbed").check_password("four green bottles")
        assert (Invitation.objects.count(), Client().get(link).status_code) == (0, 403)
        assert project.datasets.get(pk=world.ids["dataset_id"]).privacy == "restricted"
        assert Project.objects.get().retention_days == 90
        assert project.audit_events.filter(action="case.erased").count() == 1
    if connection.vendor == "sqlite":
        assert world.get_marker(CASE).encode() not in Path(connection.settings_dict["NAME"]).read_bytes()


def test_restore_preserves_retention_erasure_when_the_period_was_removed(api, make_run, tmp_path):
    old = make_run()
    move_timestamps_back(40)
    make_run(name="recent")
    write_backup(tmp_path / "backup.zip")
    api.put(f"{API}/retention/", {"days": 30, "confirm": "default"})
    api.put(f"{API}/retention/", {"days": None})

    restore_backup(tmp_path / "backup.zip", overwrite=True)

    assert set(Output.objects.filter(erased=True).values_list("run", flat=True)) == {old.pk}


def test_restore_reports_project_when_live_database_lacks_it(api, tmp_path):
    write_backup(tmp_path / "backup.zip")
    api.delete(f"{API}/?confirm=default")

    assert restore_backup(tmp_path / "backup.zip", overwrite=True).unknown_projects == {"default"}
    assert api.get(f"{API}/").status_code == 200


def test_restore_preserves_a_changed_password_across_two_restores(member, tmp_path):
    user = member("editor").user
    for name in ("old.zip", "right.zip"):
        User.objects.update(last_login=timezone.now())
        write_backup(tmp_path / name)
    set_password(user, "four green bottles")

    restore_backup(tmp_path / "old.zip", overwrite=True)
    restore_backup(tmp_path / "right.zip", overwrite=True)

    assert User.objects.get(pk=user.pk).check_password("four green bottles")


@pytest.mark.parametrize("added", ["token", "cases"])
def test_restore_reports_project_when_backup_is_newer_than_live_database(access, make_run, tmp_path, added):
    write_backup(tmp_path / "old.zip")
    make_run() if added == "cases" else issue_token(access, "build", "ci")
    write_backup(tmp_path / "right.zip")

    assert not restore_backup(tmp_path / "old.zip", overwrite=True).unknown_projects
    assert restore_backup(tmp_path / "right.zip", overwrite=True).unknown_projects == {"default"}


def test_restore_ignores_erasures_when_rows_share_only_their_ids(access, make_run, tmp_path):
    make_run()
    write_backup(tmp_path / "backup.zip")
    move_timestamps_back(1)  # the same ids, made at other times
    Case.objects.update(erased=True)

    assert restore_backup(tmp_path / "backup.zip", overwrite=True).unknown_projects == {"default"}
    assert not Case.objects.filter(erased=True).exists()


def test_restore_repeats_an_erasure_whose_dataset_was_deleted_afterwards(access, tmp_path):
    world = SeededProject(access)
    write_backup(tmp_path / "backup.zip")
    post_erasure(world)
    assert world.api.delete(f"{API}/datasets/{world.ids['dataset_id']}/?confirm=tasks").status_code == 204

    restore_backup(tmp_path / "backup.zip", overwrite=True)

    assert find_columns_containing(world.get_marker(CASE)) == set()
    assert find_columns_containing(world.get_marker(NEIGHBOUR))


def test_restore_repeats_the_erasure_of_copied_outputs_and_selected_lines(api, project, make_run, tmp_path):
    text = "Your parcel is with the neighbour at 12 Zqelm Road."
    rows = [{"case_id": f"c{n}", "input": f"Question {n}", "output": text if n < 2 else "Other"} for n in range(3)]
    dataset_id = make_run(outputs=rows).dataset_version.dataset_id
    make_judge(project, prompt="Someone in Zqelm had a parcel.")
    write_backup(tmp_path / "backup.zip")
    body = {"dataset_id": dataset_id, "case": "c0", "confirm": "c0"}
    (match,) = api.post(f"{API}/erasures/", body).json()["possible_matches"]
    api.post(f"{API}/erasures/", body | {"also": [match["id"]]})

    restore_backup(tmp_path / "backup.zip", overwrite=True)

    assert find_columns_containing("Zqelm") == set()
    assert Output.objects.get(erased=False).text == "Other"


def test_restore_erases_a_copy_in_a_run_that_was_deleted(api, make_run, tmp_path):
    text = "Your parcel is with the neighbour at 12 Zqelm Road."
    original, copy = (
        make_run(name, outputs=[{"case_id": name, "input": f"Question {name}", "output": text}])
        for name in ("original", "copy")
    )
    write_backup(tmp_path / "backup.zip")
    assert api.delete(f"{API}/runs/{copy.pk}/").status_code == 204
    body = {"dataset_id": original.dataset_version.dataset_id, "case": "original", "confirm": "original"}
    api.post(f"{API}/erasures/", body)

    restore_backup(tmp_path / "backup.zip", overwrite=True)

    assert (find_columns_containing("Zqelm"), Output.objects.count()) == (set(), 2)


def test_erasure_rewrites_the_replaced_database_and_deletes_an_unreadable_copy(api, make_run, tmp_path):
    dataset_id = make_run().dataset_version.dataset_id
    write_backup(tmp_path / "backup.zip")
    replaced = restore_backup(tmp_path / "backup.zip", overwrite=True).safety_copy
    unreadable = build_safety_copy_path("before-upgrade", ".zip")
    unreadable.write_text("Answer 0")

    api.post(f"{API}/erasures/", {"dataset_id": dataset_id, "case": "c0", "confirm": "c0"})

    content = ((replaced if replaced.is_dir() else zipfile.Path(replaced)) / "evalsite.sqlite3").read_bytes()
    assert (b"Answer 0" in content, b"Answer 1" in content, unreadable.exists()) == (False, True, False)
