from collections import Counter

import pytest
from drf_spectacular.validation import validate_schema

from projects.api.openapi import build_openapi_schema


def list_operations():
    return [operation for path in build_openapi_schema()["paths"].values() for operation in path.values()]


def test_schema_is_valid_openapi_and_public(client, db):
    schema = client.get("/api/v1/schema/").json()

    validate_schema(schema)
    assert "/api/v1/projects/{project}/runs/" in schema["paths"]


def test_every_operation_has_a_unique_id_a_description_and_a_success_response():
    names = Counter(operation["operationId"] for operation in list_operations())
    # drf-spectacular numbers the names that collide.
    assert [name for name in names if name[-1].isdigit()] == []
    assert [
        candidate["operationId"]
        for candidate in list_operations()
        if candidate.get("description", "Roles").startswith("Roles")
    ] == []
    assert all(any(status.startswith("2") for status in candidate["responses"]) for candidate in list_operations())


def test_every_accepted_response_has_a_status_url():
    schemas = build_openapi_schema()["components"]["schemas"]
    started = [candidate["responses"]["202"] for candidate in list_operations() if "202" in candidate["responses"]]
    names = {response["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2] for response in started}

    assert names and [name for name in names if "status_url" not in schemas[name]["properties"]] == []


@pytest.mark.browser
def test_docs_page_works_under_the_csp_without_external_requests(transactional_db, live_server, new_page):
    page, requested_urls = new_page(), []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(f"{live_server.url}/api/v1/docs/")
    page.get_by_text("agreement", exact=True).click()
    page.get_by_text("Get agreement", exact=True).click()
    page.get_by_text("Roles: owner").wait_for()

    assert [url for url in requested_urls if not url.startswith((live_server.url, "data:"))] == []
