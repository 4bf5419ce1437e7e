from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.utils import timezone

from projects.models import AuditEvent, IdempotencyRecord
from tests.projects.api import sample_urls
from tests.support.members import make_api_client

pytestmark = pytest.mark.urls("tests.projects.api.sample_urls")
ROOT = "/api/v1/projects/default/"
NOTES = ROOT + "notes/"
KEY_HEADERS = {"Idempotency-Key": "one"}


def count_notes():
    return AuditEvent.objects.filter(action="note").count()


def test_idempotency_key_replays_the_first_response(api):
    first, second = (api.post(NOTES, {"text": "hello"}, headers=KEY_HEADERS) for _ in range(2))

    assert (second.status_code, second.json()) == (201, first.json())
    assert second["Idempotent-Replayed"] == "true"
    assert count_notes() == 1


def test_idempotency_key_conflicts_when_files_differ(api):
    def upload_file(content):
        body = {"text": "hello", "file": SimpleUploadedFile("a.csv", content)}
        return api.post(NOTES, body, format="multipart", headers=KEY_HEADERS).status_code

    assert [upload_file(b"1"), upload_file(b"1"), upload_file(b"2")] == [201, 201, 409]
    assert count_notes() == 1


def test_idempotency_key_is_scoped_to_the_user_and_expires(api, member):
    api.post(NOTES, {"text": "mine"}, headers=KEY_HEADERS)
    assert make_api_client(member("editor")).post(NOTES, {"text": "theirs"}, headers=KEY_HEADERS).json() == {
        "subject": "theirs"
    }

    IdempotencyRecord.objects.update(created_at=timezone.now() - timedelta(hours=25))
    assert api.post(NOTES, {"text": "later"}, headers=KEY_HEADERS).status_code == 201
    assert IdempotencyRecord.objects.count() == 1


def test_idempotency_key_is_scoped_to_the_token(api, access):
    api.post(NOTES, {"text": "mine"}, headers=KEY_HEADERS)
    response = make_api_client(access, "editor").post(NOTES, {"text": "mine"}, headers=KEY_HEADERS)

    assert (response.status_code, "Idempotent-Replayed" in response, count_notes()) == (201, False, 2)


def test_idempotency_key_is_reusable_after_an_error(api):
    assert api.post(NOTES, {"text": "refused"}, headers=KEY_HEADERS).status_code == 400
    assert api.post(NOTES, {"text": "better"}, headers=KEY_HEADERS).status_code == 201


def test_idempotency_key_returns_409_when_the_first_request_is_in_progress(api, monkeypatch):
    repeats = []
    monkeypatch.setattr(
        sample_urls, "hooks", [lambda: repeats.append(api.post(NOTES, {"text": "a"}, headers=KEY_HEADERS))]
    )

    assert api.post(NOTES, {"text": "a"}, headers=KEY_HEADERS).status_code == 201
    assert (repeats[0].status_code, repeats[0]["Retry-After"], count_notes()) == (409, "1", 1)


def test_idempotency_record_omits_a_body_that_may_contain_a_secret(api):
    statuses = [api.post(ROOT + "secrets/", {"text": "s"}, headers=KEY_HEADERS).status_code for _ in range(2)]

    assert (statuses, count_notes(), IdempotencyRecord.objects.get().body) == ([201, 409], 1, None)


@pytest.mark.parametrize(
    ("body", "content_type", "status", "expected_message"),
    [
        ("{", "application/json", 400, "not JSON"),
        ('{"text": NaN}', "application/json", 400, "NaN"),
        ("[" * 100_000, "application/json", 400, "nested"),
        ('{"text": "a\\u0000"}', "application/json", 400, "field text: contains a NUL"),
        ('{"text": "\\ud800"}', "application/json", 400, "surrogate"),
        ('{"text": "a", "txet": 1}', "application/json", 400, "field txet: unknown key"),
        ("", "application/json", 400, "field text: is required"),
        ("text=a", "application/x-www-form-urlencoded", 415, "application/json"),
        ("--", "multipart/form-data", 400, "boundary"),
        (" " * 2**21, "application/json", 413, "the limit of 1 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_endpoint_returns_the_error_schema_when_the_body_is_invalid(
    api, settings, body, content_type, status, expected_message
):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20
    response = api.generic("POST", NOTES, body, content_type)

    assert (response.status_code, count_notes()) == (status, 0)
    assert expected_message in response.json()["error"]["message"]
    assert set(response.json()["error"]["problems"][0]) == {"message", "file", "line", "field"}


@pytest.mark.parametrize(
    ("method", "url", "status"),
    [
        ("GET", "notes/?cursor=nonsense", 400),
        ("GET", "notes/?cursor=cD1hYmM=", 400),
        ("GET", "notes/?limit=1&limit=2", 400),
        ("GET", "notes/?limit=0", 400),
        ("GET", "notes", 404),
        ("POST", "nothing/", 404),
        ("POST", f"jobs/{2**63}/", 404),
        ("DELETE", "notes/", 405),
    ],
)
def test_endpoint_returns_the_error_schema_when_the_url_is_invalid(api, method, url, status):
    response = api.generic(method, ROOT + url)

    assert (response.status_code, list(response.json())) == (status, ["error"])


@pytest.mark.parametrize(("error", "status"), [(OperationalError("down"), 503), (KeyError("private"), 500)])
def test_endpoint_hides_exception_details(api, monkeypatch, error, status):
    def raise_error():
        raise error

    monkeypatch.setattr(sample_urls, "hooks", [raise_error])
    api.raise_request_exception = False
    response = api.post(NOTES, {"text": "a"})

    assert (response.status_code, "Retry-After" in response) == (status, status == 503)
    assert error.args[0] not in response.json()["error"]["message"]


def test_cursor_pagination_returns_each_row_once_when_rows_are_added(api):
    for number in range(5):
        api.post(NOTES, {"text": str(number)})
    seen, url = [], NOTES + "?limit=2"
    while url:
        page = api.get(url, headers={"Accept": "text/csv"}).json()
        seen += [note["subject"] for note in page["results"]]
        url = page["next"]
        api.post(NOTES, {"text": "new"})

    assert seen == ["4", "3", "2", "1", "0"]


def test_accepted_response_has_a_location_header(api):
    response = api.post(ROOT + "jobs/7/")

    assert (response.status_code, response["Location"]) == (202, "/jobs/7/")
