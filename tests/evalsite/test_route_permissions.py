"""Request every route anonymously, as a member of another project, and in each role."""

import json
import re
import typing

import pytest
from django.db import connection
from django.test import Client
from pydantic import BaseModel
from rest_framework.test import APIClient

from projects.access import get_access, get_operator_access
from projects.models import User
from testkit.routes import iter_routes, list_project_routes, read_content
from tests.support.members import make_api_client, make_web_client
from tests.support.seeded_project import RUBRIC, SeededProject, rollback_on_exit

# Duplicated here, so that a change to the production table fails the test.
PERMISSIONS_BY_ROLE = {
    "owner": {"member", "view", "label", "submit", "edit", "manage"},
    "editor": {"member", "view", "label", "submit", "edit"},
    "rater": {"member", "label"},
    "viewer": {"member", "view"},
    "ci": {"member", "view", "submit"},
}
NON_PROJECT_ROUTES = {
    "public": {
        "signin/",
        "signin/<str:secret>/",
        "invitation/<str:secret>/",
        "api/v1/schema/",
        "api/v1/docs/",
        "api/v1/^",
    },
    "signed_in": {"", "projects/", "signout/", "account/", "label/", "api/v1/projects/"},
}
# Reads may write exposure records and caches.
TABLES_WRITTEN_BY_READS = (
    "calibration_cachedresult",
    "calibration_itemarraycache",
    "calibration_judgmentarraycache",
    "cases_judgescoreexposure",
    "cases_holdoutaccess",
    "labeling_labelexposure",
    "projects_auditevent",
)


@pytest.fixture(scope="module")
def worlds(django_db_setup, django_db_blocker):
    """Two projects, built once. They have the same owner, which is the stricter test of id scoping."""
    with django_db_blocker.unblock(), rollback_on_exit():
        yield SeededProject(get_operator_access("default")), SeededProject(get_operator_access("other"))


@pytest.fixture
def own_world(worlds, db):
    return worlds[0]


@pytest.fixture
def other_world(worlds, db):
    return worlds[1]


def send_request(client, method, url, body=None):
    """Send a request and roll it back. The response gains `page` (its content) and `wrote` (its SQL writes)."""
    writes = []

    def record_write(execute, sql, *rest):
        if sql.lstrip().startswith(("INSERT", "UPDATE", "DELETE")):
            writes.append(sql)
        return execute(sql, *rest)

    client.raise_request_exception = False
    with rollback_on_exit(), connection.execute_wrapper(record_write):
        if isinstance(client, APIClient) and method != "GET":
            response = client.generic(method, url, json.dumps(body or {}), "application/json")
        else:
            response = getattr(client, method.lower())(url, body)
        response.page, response.wrote = read_content(response), writes
    return response


def iterate_requests(web, api):
    for route in list_project_routes():
        for method, permission in route.rule.items():
            if client := api if route.is_api else web:
                yield route, method, permission, client


def test_routes_all_declare_an_access_rule():
    outside = {"public": set(), "signed_in": set()}
    for route in iter_routes():
        assert route.rule, f"{route} says nothing about who may use it"
        rules = {route.rule} if isinstance(route.rule, str) else set(route.rule.values())
        if "project" in route.parameters:
            assert rules <= PERMISSIONS_BY_ROLE["owner"], route
        else:
            outside[rules.pop()].add(route.pattern)
    assert outside == NON_PROJECT_ROUTES


def test_routes_reject_anonymous_requests(own_world):
    for route, method, _, client in iterate_requests(Client(), APIClient()):
        response = send_request(client, method, route.build_url(own_world.ids))
        assert response.status_code == (401 if route.is_api else 302), (method, route)
        assert route.is_api or response.url.startswith("/signin/?next=")
    for pattern in NON_PROJECT_ROUTES["signed_in"]:
        for method in ("GET", "POST"):
            response = send_request(Client(), method, f"/{pattern}")
            assert response.status_code == 401 or response.url.startswith("/signin/")


def test_routes_return_404_when_caller_is_from_another_project(own_world, other_world, member):
    outsider = member("owner", project=other_world.project)
    # The token's creator owns both projects, but the token is scoped to one.
    for route, method, _, client in iterate_requests(make_web_client(outsider), other_world.api):
        response = send_request(client, method, route.build_url(own_world.ids))
        assert (response.status_code, response.wrote) == (404, []), (method, route)
    for query in (f"project={own_world.project.slug}", f"queue={own_world.ids['queue_id']}"):
        assert own_world.get_marker() not in send_request(make_web_client(outsider), "GET", f"/label/?{query}").page


@pytest.mark.parametrize("role", PERMISSIONS_BY_ROLE)
def test_routes_enforce_role_permissions(own_world, role):
    access = own_world.access
    if role not in ("owner", "ci"):
        user = User.objects.create_user(role)
        own_world.project.memberships.create(user=user, role=role)
        access = get_access("default", user)
    failures = []
    for route, method, permission, client in iterate_requests(
        role != "ci" and make_web_client(access), make_api_client(access, role)
    ):
        if permission == "view" and role in ("owner", "editor") and (method, role) != ("GET", "owner"):
            continue  # slow, and covered by the viewer role, which has the fewest permissions
        response = send_request(client, method, route.build_url(own_world.ids))
        status, changes = (
            response.status_code,
            [sql for sql in response.wrote if not is_write_to(sql, TABLES_WRITTEN_BY_READS)],
        )
        if permission not in PERMISSIONS_BY_ROLE[role]:
            is_expected = status == 403 and not response.wrote
        elif role == "rater":
            is_expected = status < 500 and (permission == "label" or own_world.get_marker() not in response.page)
        elif role == "viewer":
            is_expected = status < 500 and status not in (401, 403) and not changes
        elif role == "ci":
            is_expected = status < 500 and method != "DELETE"
        else:
            is_expected = status < 500 and status not in (401, 403)
        if not is_expected:
            failures.append((method, str(route), status, changes[:1]))
    assert not failures, "\n".join(map(str, failures))


def is_write_to(sql, tables):
    return re.match(r'\s*(?:UPDATE|DELETE FROM|INSERT[A-Z ]* INTO)\s+"?(\w+)', sql)[1] in tables


def test_import_rejects_labels_and_rulings_when_token_role_is_ci(own_world):
    row = {"output_id": "c0", "criterion": "clear", "rater": "script", "score": "pass"}
    for kind in ("labels", "rulings", "all"):
        body = {"kind": kind, "run": "second", "rubric": RUBRIC, "file": [row]}
        assert (
            send_request(
                make_api_client(own_world.access, "ci"), "POST", "/api/v1/projects/default/imports/", body
            ).status_code
            == 403
        )


def test_routes_reject_foreign_id_in_path(own_world, other_world):
    failures = []
    for route, method, _, client in iterate_requests(make_web_client(own_world.access), own_world.api):
        for name in (name for name in route.parameters if name.endswith("_id")):
            ids = own_world.ids | {
                name: other_world.ids[name],
                "rubric_version_id": other_world.ids["rubric_version_id"],
            }
            response = send_request(
                client, method, route.build_url(ids), VALID_BODIES.get(str(route)) if method != "GET" else None
            )
            # A body or a query may be refused first.
            if response.status_code not in (400, 404, 405) or response.wrote:
                failures.append((method, str(route), name, response.status_code))
    assert not failures, "\n".join(map(str, failures))


# The key in `World.ids` for each field that takes an id.
ID_FIELDS = {
    "run": "run_id",
    "run_id": "run_id",
    "baseline": "baseline_id",
    "dataset_id": "dataset_id",
    "criterion": "criterion_id",
    "criterion_id": "criterion_id",
    "judge": "version_id",
    "version_id": "version_id",
    "version_ids": "version_id",
    "baseline_id": "run_id",
    "item_id": "item_id",
    "item_ids": "item_id",
    "queue_id": "queue_id",
    "rubric_version_id": "rubric_version_id",
}
# `exclude` and `rater_id` hold ids too, but only ever narrow down rows that are already the caller's.
NON_ID_FIELDS = (
    "based_on concurrency count daily_calls daily_unpriced_calls days disagreements every_days examples exclude "
    "gold labels limit max_calls max_tokens offset page rater_id raters_per_item repeats revision seed size version"
)
# What a request needs besides the id under test.
VALID_BODIES = {
    "api/judge-runs/": {"run": "first", "judge": "offline"},
    "api/judge-runs/estimate/": {"run": "first", "judge": "offline"},
    "api/queues/": {"runs": ["first"], "rubric": "quality", "size": 1},
    "api/assignments/<int:assignment_id>/labels/": {"scores": {"clear": "pass"}},
    "api/assignments/<int:assignment_id>/skip/": {"reason": "Unsure"},
    "api/agreement/judges/<int:version_id>/probes/": {"kind": "padding"},
    "api/runs/<int:run_id>/plans/": {"labels": 20},
    "api/score-maps/": {},
    "api/proposals/": {"judge": "offline"},
    "api/gates/": {"run": "first", "policy": {"soft": [{"criterion": "clear", "judge": "offline", "min_score": 0.5}]}},
    "api/erasures/": {"case": "c0", "confirm": "c0"},
}
VALID_BODIES["api/gates/plan/"] = VALID_BODIES["api/gates/"]


def accepts_int(annotation):
    is_schema = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return annotation is int or (not is_schema and any(map(accepts_int, typing.get_args(annotation))))


def list_id_fields():
    for route in list_project_routes():
        for method, endpoint in (route.view.cls.endpoints if route.is_api else {}).items():
            for schema in filter(None, map(endpoint.type_hints.get, ("body", "query"))):
                for name, field in schema.model_fields.items():
                    if accepts_int(field.annotation) and name not in NON_ID_FIELDS.split():
                        assert name in ID_FIELDS, f"Is {name} in {route} an id? Add it to one of the lists."
                        yield route, method.upper(), name, "list" in str(field.annotation)


def send_with_id(ours, route, method, name, value):
    rest = VALID_BODIES.get(str(route), {}) if method != "GET" else {}
    rest = {key: rest[key] for key in rest if (key, name) != ("judge", "version_id")}
    if str(route) == "api/runs/<int:run_id>/outputs/":
        rest = {"version_id": ours.ids["version_id"], "criterion_id": ours.ids["criterion_id"], "score": 1}
    if str(route) == "api/queues/<int:queue_id>/skipped/":
        rest = {"item_id": ours.ids["item_id"], "criterion_id": ours.ids["criterion_id"], "level": "pass"}
    return send_request(ours.api, method, route.build_url(ours.ids), rest | {name: value})


def test_api_treats_foreign_id_in_body_or_query_as_unknown(own_world, other_world):
    failures = []
    for route, method, name, is_list in list_id_fields():
        values = (own_world.ids[ID_FIELDS[name]], other_world.ids[ID_FIELDS[name]], 10**9)
        own, foreign, unknown = (
            send_with_id(own_world, route, method, name, [one] if is_list else one) for one in values
        )
        is_like_unknown = re.sub(r"[\d,]+", "", foreign.page) == re.sub(r"[\d,]+", "", unknown.page)
        # The error must differ from the response for a valid id. A read may return an empty result.
        is_refused = foreign.status_code in (400, 404, 409) and foreign.page != own.page
        is_read = method == "GET" and own.status_code == foreign.status_code == 200
        if not (is_like_unknown and (is_refused or is_read)):
            failures.append((method, str(route), name, foreign.status_code, foreign.page[:150]))
    assert not failures, "\n".join(map(str, failures))


def test_judge_example_rejects_foreign_source_case(own_world, other_world):
    def get_status(world):
        example = {"criterion": "clear", "level": "pass", "output": "x", "source_case": world.ids["case_id"]}
        judge = {"name": "new", "model": "demo", "rubric": "quality", "examples": [example]}
        return send_request(own_world.api, "POST", "/api/v1/projects/default/judges/", {"judge": judge}).status_code

    assert (get_status(own_world) < 300, get_status(other_world)) == (True, 400)


def test_pages_leak_nothing_when_given_foreign_ids(own_world, other_world):
    foreign = {name: other_world.ids[key] for name, key in ID_FIELDS.items()} | {
        "version": other_world.ids["version_id"]
    }
    failures = []
    for route, method, permission, client in iterate_requests(make_web_client(own_world.access), None):
        if (method, permission) == ("POST", "view"):
            continue  # it only shows the page again
        response = send_request(client, method, route.build_url(own_world.ids), foreign)
        if response.status_code >= 500 or other_world.get_marker() in response.page:
            failures.append((method, str(route), response.status_code))
    assert not failures, "\n".join(map(str, failures))
