from decimal import Decimal

import pytest
from django.test import Client

from evalcore.errors import NotFoundError
from evalweb.deletion import purge_rows
from projects.access import get_operator, get_operator_access
from projects.models import AuditEvent, Project
from projects.tasks import delete_expired_records
from tests.support.members import make_api_client, make_web_client

API = "/api/v1/projects/default"


def test_start_page_prompts_for_a_project_when_none_exists(db, client):
    client.force_login(get_operator())
    page = client.get("/", follow=True)
    assert "Set a password" in page.text
    assert 'value="default"' in page.text
    assert client.post("/projects/", {"name": "Shop", "slug": "default"}).url == "/p/default/"
    assert client.get("/").url == "/p/default/"
    assert client.post("/projects/", {"name": "Help Desk"}).url == "/p/help-desk/"
    assert client.get("/").url == "/projects/"


@pytest.mark.parametrize(
    ("body", "status"),
    [({"name": "Shop"}, 201), ({"name": "Default"}, 409), ({"name": "通知"}, 400), ({"name": " "}, 400)],
)
def test_create_project_validates_the_name(web, body, status):
    assert web.post("/api/v1/projects/", body, "application/json").status_code == status


def test_create_project_rejects_tokens_and_non_owners(api, member):
    assert api.post("/api/v1/projects/", {"name": "Shop"}).status_code == 403
    assert make_web_client(member("editor")).post("/projects/", {"name": "Shop"}).status_code == 403
    assert Project.objects.count() == 1


def test_list_projects_returns_only_accessible_projects(access, outsider):
    def list_slugs(client):
        return {project["slug"] for project in client.get("/api/v1/projects/").json()["results"]}

    assert list_slugs(make_web_client(access)) == {"default", "other"}
    assert list_slugs(make_api_client(access)) == {"default"}
    assert list_slugs(make_web_client(outsider)) == {"other"}


def test_get_operator_access_does_not_create_an_unknown_project(project):
    with pytest.raises(NotFoundError, match="Its projects: default"):
        get_operator_access("defualt", create=False)


def test_update_project_changes_the_budget_and_records_audit_events(web, api, project):
    assert web.post("/p/default/settings/", {"daily_budget_usd": "-1"}).status_code == 400
    web.post("/p/default/settings/", {"name": "default", "daily_budget_usd": "12.50"})
    assert api.patch(f"{API}/", {"daily_unpriced_calls": 0}).json()["daily_budget_usd"] == 12.5
    project.refresh_from_db()
    assert (project.daily_budget_usd, project.daily_unpriced_calls) == (Decimal("12.5"), 0)
    logged = api.get(f"{API}/audit/", {"action": "project"}).json()["results"]
    assert [(event["token_name"], event["subject"].split()[0]) for event in logged] == [
        ("test", "daily_unpriced_calls"),
        ("", "daily_budget_usd"),
    ]
    assert "from 50.00 to 12.50" in web.get("/p/default/settings/audit/?action=project").text


def test_delete_project_requires_the_slug_and_records_an_audit_event(web, api, make_run):
    make_run()
    assert api.delete(f"{API}/").status_code == 409
    assert web.post("/p/default/settings/delete/", {"confirm": "yes"}).status_code == 409
    assert web.post("/p/default/settings/delete/", {"confirm": "default"}).url == "/projects/"
    assert not Project.objects.exists()
    assert AuditEvent.objects.values_list("action", "subject").get() == ("project.deleted", "default")
    assert api.get(f"{API}/").status_code == 401
    assert "Deleted projects" in web.get("/projects/").text


def test_interrupted_project_deletion_hides_the_project_until_cleanup(api, web, make_run, monkeypatch):
    make_run()
    monkeypatch.setattr(
        "projects.administration.services.purge_rows", lambda rows: rows.model is Project or purge_rows(rows)
    )
    api.delete(f"{API}/?confirm=default")
    monkeypatch.undo()
    assert web.get("/p/default/").status_code == 404
    assert not get_operator_access("default").project.runs.exists()
    delete_expired_records()
    assert Project.objects.values_list("slug", "deleted").get() == ("default", False)


def test_pages_have_security_headers(web):
    headers = web.get("/projects/").headers
    assert headers["Content-Security-Policy"] == (
        "default-src 'self'; img-src 'self' data:; object-src 'none'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    )
    assert (headers["X-Frame-Options"], headers["Referrer-Policy"]) == ("DENY", "same-origin")


def test_post_is_rejected_without_a_csrf_token(access):
    client = Client(enforce_csrf_checks=True)
    client.force_login(access.user)
    page = client.post("/p/default/settings/", {"name": "changed"})
    assert (page.status_code, "reload the page" in page.text) == (403, True)
    assert client.patch(f"{API}/", {"name": "changed"}, "application/json").status_code == 403
    assert Project.objects.get().name == "default"
