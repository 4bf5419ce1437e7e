"""Run queries whose ORM overhead would exceed their database time."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet


def fetch_rows(sql: str, **parameters: Any) -> list[tuple[Any, ...]]:
    """Return the rows of `sql`, which has `%(name)s` placeholders and must run on SQLite and PostgreSQL."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def iter_raw_rows(queryset: QuerySet[Any, Any]) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of `queryset` without ORM conversions, which double the time. For numbers and text only."""
    try:
        statement = queryset.query.sql_with_params()
    except EmptyResultSet:
        return
    with connection.cursor() as cursor:
        cursor.execute(*statement)
        while chunk := cursor.fetchmany(500):
            yield from chunk
