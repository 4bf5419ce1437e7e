import pytest
from django.db import connection
from django.test import Client

from cases.models import Run
from tests.support.members import make_api_client, make_web_client

API = "/api/v1/projects/default"


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 15.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr("evalweb.middleware.time", stopped := Clock())
    return stopped


def test_rate_limit_throttles_one_client_until_the_next_minute(api, settings, clock):
    settings.REQUESTS_PER_MINUTE = 3
    assert [api.get(f"{API}/").status_code for _ in range(4)] == [200, 200, 200, 429]
    throttled = api.get(f"{API}/")
    assert (throttled["Retry-After"], throttled.json()["error"]["code"]) == ("45", "throttled")
    assert api.get(f"{API}/", headers={"Authorization": "Bearer other"}).status_code == 401
    assert api.get("/healthz").status_code == 200
    clock.now += 45
    assert api.get(f"{API}/").status_code == 200


def test_rate_limit_counts_invalid_tokens_by_ip_address(db, client, settings, clock):
    settings.REQUESTS_PER_MINUTE = 2
    responses = [client.get(f"{API}/", headers={"Authorization": f"Bearer {n}"}) for n in range(11)]
    assert [response.status_code for response in responses] == [401] * 10 + [429]


def test_oversized_form_returns_413(web, settings):
    settings.FORM_MAX_SIZE = 2**20
    form = "name=" + "x" * 2**20
    assert web.post("/projects/", form, "application/x-www-form-urlencoded").status_code == 413


def test_nul_character_returns_400(web):
    assert web.post("/signin/", {"username": "a\0b"}).status_code == 400
    assert web.get("/p/default/settings/audit/", {"action": "\0"}).status_code == 400


def test_unknown_host_error_names_the_setting(db, client):
    page = client.get("/signin/", headers={"Host": "elsewhere.test"})
    assert (page.status_code, "EVALSITE_PUBLIC_URL" in page.text) == (400, True)
    assert client.get(f"{API}/", headers={"Host": "elsewhere.test"}).json()["error"]["code"] == "invalid"


def test_error_pages_hide_exception_details(access, monkeypatch):
    client = Client(raise_request_exception=False)
    client.force_login(access.user)
    assert "no such page" in client.get("/nowhere/").text
    monkeypatch.setattr("projects.administration.services.can_create_projects", lambda user: {}["private words"])
    page = client.get("/projects/")
    assert (page.status_code, "Something went wrong" in page.text) == (500, True)
    assert "private words" not in page.text


@pytest.mark.skipif(connection.vendor != "sqlite", reason="limits the size of the SQLite file")
def test_full_database_returns_507_and_stores_nothing(transactional_db, access):
    api, web = make_api_client(access), make_web_client(access)
    api.raise_request_exception = web.raise_request_exception = False
    push = {"name": "big", "outputs": [{"case_id": n, "input": "Go", "output": "x" * 900} for n in range(3000)]}
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        (pages,) = cursor.execute("PRAGMA page_count").fetchone()
        cursor.execute(f"PRAGMA max_page_count={pages + 400}")
        try:
            response = api.post(f"{API}/runs/", push)
            assert (response.status_code, response.json()["error"]["code"]) == (507, "disk_full")
            assert "Retry-After" not in response
            assert web.get("/p/default/runs/").status_code == 200
        finally:
            cursor.execute("PRAGMA max_page_count=4294967294")
    assert not Run.objects.exists()
    assert api.post(f"{API}/runs/", push).status_code == 201
