from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from evalsite.cli.main import main
from projects.access import get_operator
from projects.accounts.services import set_password
from projects.models import PasswordAttempt, SignInLink, User
from projects.secrets import issue_sign_in_path
from projects.tasks import delete_expired_records
from tests.support.members import make_api_client, make_web_client

PASSWORD = "four green bottles"
NEW_PASSWORD = "nine blue teacups"


@pytest.fixture
def editor(member):
    access = member("editor", "editor")
    set_password(access.user, PASSWORD)
    return access


def sign_in(password=PASSWORD, name="editor", ip_address="10.0.0.1", client=None, query=""):
    form = {"username": name, "password": password}
    return (client or Client()).post(f"/signin/{query}", form, REMOTE_ADDR=ip_address)


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def change_password(client, password=NEW_PASSWORD, **extra_fields):
    return client.post("/account/", {"password": password, "again": password} | extra_fields)


def test_sign_in_ignores_username_case(editor, client):
    assert sign_in(name=" Editor ", client=client).url == "/"
    assert is_signed_in(client)
    assert client.get("/signout/").status_code == 405
    client.post("/signout/")
    assert not is_signed_in(client)


def test_sign_in_error_is_the_same_for_a_wrong_password_and_an_unknown_user(editor):
    for response in (sign_in("wrong"), sign_in(name="nobody"), sign_in("!", name="owner")):
        assert response.status_code == 400
        assert "do not match" in response.text


@pytest.mark.parametrize(
    ("next_url", "expected_url"),
    [("/label/", "/label/"), ("//elsewhere.test/", "/"), ("https://elsewhere.test", "/"), ("account", "/")],
)
def test_sign_in_redirects_only_to_local_paths(editor, next_url, expected_url):
    assert sign_in(query=f"?next={next_url}").url == expected_url


def test_sign_in_is_throttled_after_five_failures_from_one_ip_address(editor):
    assert [sign_in("wrong", name=name).status_code for name in ["editor", "EDITOR"] * 3] == [400] * 5 + [429]
    assert sign_in().status_code == 429
    assert sign_in(ip_address="10.0.0.2").status_code == 302
    PasswordAttempt.objects.update(at=timezone.now() - timedelta(minutes=16))
    assert sign_in().status_code == 302


def test_sign_in_is_throttled_per_account_and_per_ip_address(editor, client):
    for n in range(50):
        sign_in("wrong", ip_address=f"10.0.1.{n}", client=client)
        sign_in("wrong", name=f"name{n}", ip_address="10.0.2.1", client=client)
    assert sign_in(ip_address="10.0.3.1").status_code == 429
    assert sign_in(name="owner", ip_address="10.0.2.1").status_code == 429


def test_successful_sign_in_is_not_throttled(editor):
    assert {sign_in().status_code for _ in range(8)} == {302}


def test_sign_in_link_works_once(access, client):
    path = issue_sign_in_path(access.user, landing="/account/")
    assert client.head(path).status_code == 405
    assert client.get(path).url == "/account/"
    assert is_signed_in(client)
    assert Client().get(path).status_code == 403
    assert client.get(path).url == "/"


def test_sign_in_link_expires_and_is_stored_hashed(access, client):
    path = issue_sign_in_path(access.user)
    assert path.split("/")[2] not in str(SignInLink.objects.values().get())
    SignInLink.objects.update(expires_at=timezone.now())
    assert client.get(path).status_code == 403


def test_password_change_requires_the_current_password_and_ends_other_sessions(editor):
    current_client, other_client, link = (
        make_web_client(editor),
        make_web_client(editor),
        issue_sign_in_path(editor.user),
    )
    assert change_password(current_client, current="wrong").status_code == 400
    assert "too short" in change_password(current_client, "short", current=PASSWORD).text
    assert "differ" in change_password(current_client, current=PASSWORD, again="other").text
    assert change_password(current_client, current=PASSWORD).status_code == 302
    assert is_signed_in(current_client)
    assert not is_signed_in(other_client)
    assert Client().get(link).status_code == 403
    assert sign_in(NEW_PASSWORD).status_code == 302


def test_password_command_prints_a_single_use_reset_link(editor, cli, client, monkeypatch):
    monkeypatch.setattr("evalsite.cli.commands.password.initialize_runtime", lambda: None)
    link = cli("password", "editor", "--link").stdout.strip()
    assert client.get(link[link.index("/signin/") :]).url == "/account/"
    assert change_password(client).status_code == 302
    assert change_password(client, PASSWORD).status_code == 400
    assert cli("password", "nobody").exit_code == 2


def test_password_command_sets_the_password_and_clears_the_throttle(editor, monkeypatch):
    monkeypatch.setattr("evalsite.cli.commands.password.initialize_runtime", lambda: None)
    for _ in range(6):
        sign_in("wrong")
    assert CliRunner().invoke(main, ["password", "editor"], input=f"{NEW_PASSWORD}\n{NEW_PASSWORD}\n").exit_code == 0
    assert sign_in(NEW_PASSWORD).status_code == 302


def test_deactivated_user_cannot_use_a_session_token_or_password(editor, cli, monkeypatch):
    monkeypatch.setattr("evalsite.cli.commands.user.initialize_runtime", lambda: None)
    web, api = make_web_client(editor), make_api_client(editor)
    assert cli("user", "deactivate", "editor").exit_code == 0
    assert "editor (deactivated): editor in default" in cli("user", "list").stdout
    assert not is_signed_in(web)
    assert api.get("/api/v1/projects/default/").status_code == 401
    assert sign_in().status_code == 400
    assert cli("user", "deactivate", "owner").exit_code == 2
    cli("user", "activate", "editor")
    assert sign_in().status_code == 302


def test_operator_has_no_default_password(db):
    assert not get_operator().has_usable_password()
    assert User.objects.count() == 1


def test_cleanup_deletes_only_expired_records(access):
    for _ in range(2):
        make_web_client(access), issue_sign_in_path(access.user)
    Session.objects.filter(pk=Session.objects.first().pk).update(expire_date=timezone.now())
    SignInLink.objects.filter(pk=SignInLink.objects.first().pk).update(expires_at=timezone.now())
    delete_expired_records()
    assert Session.objects.count() == SignInLink.objects.count() == 1
