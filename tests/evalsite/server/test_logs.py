import json
import logging

import pytest
from django.db import OperationalError

from evalsite.server.logs import JsonFormatter, redact_secrets
from projects.secrets import issue_sign_in_path


@pytest.fixture
def read_log(caplog):
    caplog.set_level(logging.INFO, "evalsite")
    return lambda: [json.loads(JsonFormatter().format(record)) for record in caplog.records]


def test_request_log_has_the_route_but_not_the_url(access, client, read_log):
    client.get(issue_sign_in_path(access.user))
    client.get("/p/default/settings/audit/?action=private+words")
    assert [(line["route"], line["project"], line["status"]) for line in read_log()] == [
        ("signin/<str:secret>/", None, 302),
        ("p/<slug:project>/settings/audit/", "default", 200),
    ]
    assert "private" not in str(read_log())


def test_error_log_has_the_stack_but_not_the_exception_message(web, read_log, monkeypatch):
    monkeypatch.setattr("projects.administration.services.can_create_projects", lambda user: int("private words"))
    web.raise_request_exception = False
    web.get("/projects/")
    error = read_log()[0]["error"]
    assert (error["type"], "project_list_view" in str(error["stack"])) == ("ValueError", True)
    assert "private words" not in str(read_log())


@pytest.mark.parametrize(
    "text",
    ["GET /signin/s3cret/", "/invitation/s3cret/", "Bearer evs_s3cret", "key sk-ant-s3cret", "redis://:s3@cret@db/0"],
)
def test_redact_secrets_removes_links_tokens_and_passwords(text):
    assert "cret" not in redact_secrets(text)


def test_health_endpoints_need_no_authentication_or_allowed_host(transactional_db, client):
    for path in ("/healthz", "/readyz", "/readyz/"):
        assert client.get(path, headers={"Host": "10.1.2.3"}).json() == {"status": "ok"}


def test_healthz_passes_and_readyz_fails_when_database_is_down(client, monkeypatch):
    def raise_error():
        raise OperationalError

    monkeypatch.setattr("evalsite.server.health.get_applied_migrations", raise_error)
    assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 503)


def test_compression_applies_to_pages_and_static_files_but_not_the_api(web):
    def get_encoding(path):
        return web.get(path, headers={"Accept-Encoding": "gzip"}).get("Content-Encoding")

    assert get_encoding("/projects/") == get_encoding("/static/evalweb/site.css") == "gzip"
    assert get_encoding("/api/v1/projects/default/audit/") is None
