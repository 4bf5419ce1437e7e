"""Erase text in a `SeededProject`, and find columns that still contain it."""

from datetime import timedelta

from django.apps import apps
from django.db import connection
from django.db.models import F

from tests.support.seeded_project import KEYS

API = "/api/v1/projects/default"
CASE, NEIGHBOUR = KEYS[:2]


def find_columns_containing(marker):
    """The columns that hold the marker, found without the product's own list of them."""
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            columns = [column[0] for column in cursor.description]
            for row in cursor.fetchall():
                values = (bytes(value) if isinstance(value, memoryview) else value for value in row)
                found |= {
                    f"{table}.{name}" for name, value in zip(columns, values, strict=True) if marker in str(value)
                }
    return found


def get_run_figures(world):
    report = world.api.get(f"{API}/runs/{world.ids['run_id']}/report/").json()
    for result in report["hard"]["results"]:
        result["checks"] = [(check["check"], check["passed"]) for check in result["checks"]]
    return report


def move_timestamps_back(days):
    for model in apps.get_models():
        for name in {"created_at", "ended_at"} & {field.name for field in model._meta.fields}:
            model._base_manager.update(**{name: F(name) - timedelta(days=days)})


def post_erasure(world, key=CASE, **more):
    body = {"dataset_id": world.ids["dataset_id"], "case": key, "confirm": key} | more
    return world.api.post(f"{API}/erasures/", body)
