import json
import re
from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.utils import timezone

from evalcore.errors import ForbiddenError, NotFoundError
from projects.access import get_access, get_operator
from projects.accounts.services import build_user
from projects.models import Invitation, Membership, Token, User
from projects.secrets import issue_token
from projects.team.invitations import accept_invitation
from tests.support.members import make_api_client, make_web_client

API = "/api/v1/projects/default"
SETTINGS = "/p/default/settings"
SIGN_UP_FIELDS = {"username": "newcomer", "password": "four green bottles", "again": "four green bottles"}


def create_invitation_path(api, role="rater"):
    return urlsplit(api.post(f"{API}/invitations/", {"role": role}).json()["url"]).path


def list_audit_actions(project):
    return list(project.audit_events.order_by("id").values_list("action", flat=True))


def get_member_url(access):
    return f"{API}/members/{Membership.objects.get(user=access.user, project=access.project).pk}/"


def build_token_client(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


def test_invitation_is_consumed_by_post_once(api, project, client):
    path = create_invitation_path(api)
    assert [client.get(path).status_code for _ in range(2)] == [200, 200]
    assert client.post(path, SIGN_UP_FIELDS).url == "/label/?project=default"
    assert project.memberships.get(user__username="newcomer").role == "rater"
    assert client.get("/").url == "/label/?project=default"
    assert Client().post(path, SIGN_UP_FIELDS | {"username": "second"}).status_code == 404
    assert list_audit_actions(project)[-2:] == ["invitation.created", "member.joined"]


@pytest.mark.parametrize(
    "invalid_fields",
    [{"username": "OWNER"}, {"username": "two words"}, {"password": "password123", "again": "password123"}],
)
def test_invitation_stays_valid_when_the_form_is_invalid(api, client, invalid_fields):
    path = create_invitation_path(api)
    assert client.post(path, SIGN_UP_FIELDS | invalid_fields).status_code in (400, 409)
    assert User.objects.count() == 1
    assert client.post(path, SIGN_UP_FIELDS).status_code == 302


def test_accept_invitation_creates_no_user_when_already_consumed(api):
    create_invitation_path(api)
    shared_invitation = Invitation.objects.get()
    accept_invitation(shared_invitation, build_user("first", "four green bottles"))
    with pytest.raises(NotFoundError):
        accept_invitation(shared_invitation, build_user("second", "four green bottles"))
    assert not User.objects.filter(username="second").exists()


def test_invitation_accepts_an_existing_user_but_not_a_member(api, web, outsider):
    path = create_invitation_path(api, "viewer")
    assert "already in this project" in web.get(path).text
    assert web.post(path).status_code == 409
    assert make_web_client(outsider).post(path).url == "/p/default/"


def test_invitation_is_invalid_after_expiry_withdrawal_or_creator_demotion(api, member, client):
    expired = create_invitation_path(api)
    Invitation.objects.update(expires_at=timezone.now())
    withdrawn = create_invitation_path(api)
    (listed,) = api.get(f"{API}/invitations/").json()["results"]
    assert "url" not in listed
    api.delete(f"{API}/invitations/{listed['id']}/")
    second_owner = member("owner")
    orphaned = create_invitation_path(make_api_client(second_owner), "owner")
    api.patch(get_member_url(second_owner), {"role": "editor"})
    assert {client.get(path).status_code for path in (expired, withdrawn, orphaned)} == {404}


def test_members_page_creates_an_invitation_for_each_name(web):
    page = web.post(f"{SETTINGS}/members/", {"role": "editor", "names": "first\r\n\r\n<b>second</b>"})
    assert len(set(re.findall(r"http://testserver/invitation/\w+/", page.text))) == 2
    assert "<b>second" not in page.text
    assert page["Cache-Control"] == "no-store"
    assert web.post(f"{SETTINGS}/members/", {"role": "ci"}).status_code == 400


def test_last_owner_cannot_be_demoted_or_removed(api, access, member):
    assert api.patch(get_member_url(access), {"role": "viewer"}).status_code == 409
    assert api.delete(get_member_url(access)).status_code == 409
    member("owner")
    assert api.patch(get_member_url(access), {"role": "viewer"}).json()["role"] == "viewer"


def test_token_permissions_follow_the_creator_role(api, member, project):
    editor = member("editor")
    editor_api, url = make_api_client(editor), get_member_url(editor)
    api.patch(url, {"role": "rater"})
    assert editor_api.get(f"{API}/runs/").status_code == 403
    api.delete(url)
    Membership.objects.create(project=project, user=editor.user, role="editor")
    assert editor_api.get(f"{API}/runs/").status_code == 401
    assert list_audit_actions(project)[-2:] == ["member.changed", "member.removed"]


def test_tokens_page_creates_a_hashed_revocable_token(web, project):
    page = web.post(f"{SETTINGS}/tokens/", {"name": "nightly", "role": "ci", "days": "30"})
    secret = re.search(r"evs_\w+", page.text)[0]
    assert secret not in str(Token.objects.values().get()) + web.get(f"{SETTINGS}/tokens/").text
    assert build_token_client(secret).get(f"{API}/").json()["role"] == "ci"
    web.post(f"{SETTINGS}/tokens/{Token.objects.get().pk}/")
    assert build_token_client(secret).get(f"{API}/").status_code == 401
    assert list_audit_actions(project)[-2:] == ["token.created", "token.revoked"]


def test_token_command_creates_lists_and_revokes(cli):
    cli("project", "create", "shop")
    shop = ("--project", "shop")
    active, revoked = (cli("token", "create", *shop, "--name", name).stdout.strip() for name in ("kept", "old"))
    newest = json.loads(cli("token", "list", *shop, "--json").stdout)[0]
    assert (newest["name"], newest["role"]) == ("old", "ci")
    assert cli("token", "revoke", *shop, newest["id"]).exit_code == 0
    assert build_token_client(revoked).get("/api/v1/projects/").status_code == 401
    assert [one["slug"] for one in build_token_client(active).get("/api/v1/projects/").json()["results"]] == ["shop"]
    assert "Pass --project shop" in build_token_client(active).get(f"{API}/runs/").json()["error"]["message"]


def test_child_token_expires_with_its_parent(api):
    child = api.post(f"{API}/tokens/", {"name": "child", "days": 700}).json()
    assert len(set(Token.objects.values_list("expires_at"))) == 1
    Token.objects.update(expires_at=timezone.now())
    assert build_token_client(child["token"]).get(f"{API}/").status_code == 401


def test_revoke_token_revokes_descendant_tokens_and_invitations(api, client):
    def create_child_token(parent):
        response = parent.post(f"{API}/tokens/", {"name": "x", "role": "owner"}, content_type="application/json")
        return response.json()["id"], build_token_client(response.json()["token"])

    stolen_id, stolen = create_child_token(api)
    _, sibling = create_child_token(api)
    _, child = create_child_token(stolen)
    _, grandchild = create_child_token(child)
    invited = child.post(f"{API}/invitations/", {"role": "owner"}, content_type="application/json")
    concurrent_access = get_access("default", get_operator(), Token.objects.get(pk=stolen_id))

    api.delete(f"{API}/tokens/{stolen_id}/")

    callers = (api, sibling, stolen, child, grandchild)
    assert [caller.get(f"{API}/").status_code for caller in callers] == [200, 200, 401, 401, 401]
    assert client.get(urlsplit(invited.json()["url"]).path).status_code == 404
    with pytest.raises(ForbiddenError):
        issue_token(concurrent_access, "late", "owner")


def test_member_manages_only_own_tokens_within_own_role(api, member):
    web = make_web_client(member("viewer"))
    for role, status in {"viewer": 200, "ci": 403, "rater": 403, "owner": 403}.items():
        assert web.post(f"{SETTINGS}/tokens/", {"name": "mine", "role": role}).status_code == status
    assert [token.name for token in web.get(f"{SETTINGS}/tokens/").context["tokens"]] == ["mine"]
    assert web.post(f"{SETTINGS}/tokens/{Token.objects.get(name='test').pk}/").status_code == 404
