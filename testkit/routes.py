"""Enumerate the routes of the URL configuration."""

import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")


@dataclass(frozen=True)
class Route:
    pattern: str
    view: object

    def __str__(self):
        return re.sub(r"(/v1/projects|(?<=^p))/<slug:project>", "", self.pattern)

    @property
    def is_api(self):
        return self.pattern.startswith("api/")

    @property
    def rule(self):
        return getattr(self.view, "rule", None)

    @property
    def parameters(self):
        return PARAMETER.findall(self.pattern)

    def build_url(self, ids):
        if "/rubrics/versions/" in self.pattern:
            ids = ids | {"version_id": ids["rubric_version_id"]}
        return "/" + PARAMETER.sub(lambda found: str(ids[found[1]]), self.pattern)


def iter_routes(patterns=None, prefix=""):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(entry, URLResolver):
            yield from iter_routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield Route(prefix + str(entry.pattern), entry.callback)


def list_project_routes():
    return [route for route in iter_routes() if "project" in route.parameters]


def read_content(response):
    return b"".join(response.streaming_content if response.streaming else [response.content]).decode()
