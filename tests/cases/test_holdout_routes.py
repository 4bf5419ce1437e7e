"""No route returns a holdout case's text, or text derived from it, until the holdout is opened."""

import re

from django.db.models import F

from cases.models import Case, Dataset, DatasetVersion, Run
from testkit.routes import list_project_routes, read_content
from tests.support.members import make_api_client, make_web_client
from tests.support.seeded_project import KEYS, SeededProject

# These routes return text copied from dev cases, before this test moves the cases to the holdout.
ROUTES_WITH_COPIED_TEXT = ("gate_id>", "proposal_id>", "judges/versions/", "judge-versions/")


def test_no_route_exposes_unopened_holdout(access, member):
    ids = SeededProject(access).ids
    Case.objects.update(split="holdout")
    DatasetVersion.objects.update(holdout_size=F("size"))
    Run.objects.update(holdout_cases=len(KEYS))
    reader = member("editor")
    web, api = make_web_client(reader), make_api_client(reader)
    override_sets = [{"run_id": Run.objects.get(name="generated").pk}, {"what": "labels"}, {"what": "judgments"}]

    def find_markers(route, overrides):
        query = {"case": KEYS[0], "system": "chain"} if route.pattern.endswith("cell/") else {}
        response = (api if route.is_api else web).get(route.build_url(ids | overrides), query)
        return set(re.findall(r"zqc\d+zq(\w*)", read_content(response)))

    routes = {
        str(route): route
        for route in list_project_routes()
        if "GET" in route.rule and not any(part in route.pattern for part in ROUTES_WITH_COPIED_TEXT)
    }
    leaks = {
        name: kinds
        for name, route in routes.items()
        for overrides in ({}, *override_sets)
        if overrides.keys() <= set(route.parameters) and (kinds := find_markers(route, overrides))
    }
    assert leaks == {}
    api.post(f"/api/v1/projects/default/datasets/{Dataset.objects.get(name='tasks').pk}/holdout/")
    assert "title" in find_markers(routes["api/outputs/<int:output_id>/"], {})
