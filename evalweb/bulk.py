"""Bulk inserts that skip model instantiation and keep transactions short."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any

from django.db import connection, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone
from pydantic_core import to_json


def iter_chunks[T](values: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """Split `values` into lists of at most `size`, as for long `__in` lookups: SQLite limits the parameter count."""
    return map(list, batched(values, size, strict=False))


def insert_rows(model: type[models.Model], field_names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Insert `rows` of numbers, strings, ids or JSON values into `field_names`. Other fields get defaults."""
    fields = {field.attname: field for field in model._meta.concrete_fields if not field.primary_key}
    supplied_fields = [fields.pop(name) for name in field_names]
    defaults = [_get_default_value(field) for field in fields.values()]
    json_columns = [index for index, field in enumerate(supplied_fields) if isinstance(field, models.JSONField)]
    row_count = 0
    for chunk in iter_chunks(rows):
        row_count += len(chunk)
        database_rows = [[*row, *defaults] for row in chunk]
        for index in json_columns:
            # Serialize each object once: rows often share one, such as their list of checks.
            distinct = {id(row[index]): row[index] for row in chunk if row[index] is not None}
            texts = {key: to_json(value).decode() for key, value in distinct.items()}
            for row in database_rows:
                row[index] = texts.get(id(row[index]))
        with transaction.atomic():
            write_rows(connection, model, [*supplied_fields, *fields.values()], database_rows)
    if connection.vendor == "postgresql" and row_count >= 1000:
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {connection.ops.quote_name(model._meta.db_table)}")


def _get_default_value(field: models.Field) -> Any:
    value = timezone.now() if getattr(field, "auto_now_add", False) else field.get_default()
    return field.get_db_prep_save(value, connection)


def write_rows(
    database: BaseDatabaseWrapper, model: type[models.Model], fields: Sequence[models.Field], rows: list[list[Any]]
) -> None:
    """Insert `rows` whose values are already converted for `database`."""
    quote = database.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(quote(str(field.column)) for field in fields)})"
    with database.cursor() as cursor:
        if database.vendor != "postgresql":
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(fields))})", rows)
            return
        with database.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
