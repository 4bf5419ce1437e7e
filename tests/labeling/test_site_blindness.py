"""Blindness on the pages, endpoints and exports that other packages own."""

import html
import re
from urllib.parse import urljoin, urlsplit

import pytest
from django.urls import URLResolver, get_resolver

from judging.models import Judgment
from labeling.models import Label
from rubrics.starters import load_starter_rubrics
from tests.labeling.support import API, CRITERIA, QUALITY, RaterClient, make_queue
from tests.support.members import make_web_client


@pytest.fixture
def rater_client(access, api, member, make_run):
    """The owner's client, for two items scored by a judge and another rater, and one unscored item."""
    run = make_run(outputs=3)
    keys = ["c0", "c1"]
    items = list(run.items.filter(key__in=keys).values_list("pk", flat=True))
    RaterClient(member("rater"), make_queue(access, run, size=0, item_ids=items)).label_all(note="SECRET")
    verdict = {"judge": "strict", "score": 1, "reason": "SECRET"}
    rows = [verdict | {"output_id": key, "criterion": name} for key in keys for name in CRITERIA]
    rubric = load_starter_rubrics()[QUALITY].model_dump(mode="json")
    response = api.post(f"{API}/imports/", {"kind": "judgments", "run": run.name, "rubric": rubric, "file": rows})
    assert Judgment.objects.count() == 8, response.content
    return RaterClient(access, make_queue(access, run, raters_per_item=2))


def label_and_get_blindness(rater_client):
    rater_client.label_all()
    return dict(Label.objects.filter(rater__user=rater_client.access.user).values_list("item__key", "blind"))


def test_linked_pages_show_no_score_and_preserve_blindness(rater_client, web):
    pending_urls, kinds = ["/p/default/"], set()
    while pending_urls:
        url = pending_urls.pop()
        page = web.get(url, follow=True)
        assert page.status_code == 200, url
        assert "SECRET" not in page.text, url
        for link in re.findall(r'(?:href|hx-get)="([^"#]+)', page.text):
            target = urljoin(url, html.unescape(link))
            kind = re.sub(r"\d+", "", urlsplit(target).path), *re.findall(r"[?&](\w+)=", target)
            if target.startswith("/p/") and not re.search("reveal|/export/", target) and kind not in kinds:
                kinds.add(kind)
                pending_urls.append(target)
    assert len(kinds) > 30
    assert label_and_get_blindness(rater_client) == {"c0": True, "c1": True, "c2": True}


@pytest.mark.parametrize(
    ("resource", "blind"),
    [("outputs", {"c0", "c1", "c2"}), ("labels", {"c2"}), ("judgments", set()), ("scores", set())],
)
def test_label_is_not_blind_when_an_export_exposed_a_score(rater_client, resource, blind):
    run = rater_client.access.project.runs.get()
    for _ in range(2):
        assert rater_client.api.get(f"{API}/runs/{run.pk}/export/{resource}.csv").status_code == 200
    assert {key for key, is_blind in label_and_get_blindness(rater_client).items() if is_blind} == blind


def iter_routes(patterns, prefix=""):
    for route in patterns:
        url = prefix + str(route.pattern)
        yield from iter_routes(route.url_patterns, url) if isinstance(route, URLResolver) else [url]


def test_rater_role_can_read_only_labeling_routes(rater_client, member):
    web = make_web_client(member("rater", "second"))
    project_routes = [route for route in iter_routes(get_resolver().url_patterns) if "<slug:project>" in route]
    allowed_routes = {
        route.split("<slug:project>")[1]
        for route in project_routes
        if web.get("/" + re.sub("<.*?>", "1", route.replace("<slug:project>", "default"))).status_code not in (403, 405)
    }
    assert len(project_routes) > 100
    assert allowed_routes == {"/", "/my-queues/", "/assignments/<int:assignment_id>/", "/settings/tokens/"}
