"""Cascading deletes in batches, so that the write lock is held briefly."""

from typing import Any

from django.db import IntegrityError, OperationalError, connection, models, transaction
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

DELETE_BATCH_SIZE = 2000
MAX_ATTEMPTS = 5
POSTGRES_DEADLOCK = "40P01"


def purge_rows(rows: QuerySet) -> None:
    """Delete `rows` and their dependents, leaves first. This is not atomic, so hide `rows` beforehand.

    It also cascades through `PROTECT` foreign keys: the caller must check that every dependent may be deleted.
    """
    while ids := list(rows.order_by().values_list("pk", flat=True)[:DELETE_BATCH_SIZE]):
        if connection.in_atomic_block:
            _delete_with_dependents(rows.model, ids)
            continue
        try:
            _delete_with_dependents(rows.model, ids)
        except IntegrityError:  # a concurrent writer added a dependent row
            _delete_in_transaction(rows.model, ids)


def _delete_in_transaction(model: type[models.Model], ids: list[int]) -> None:
    """Retry up to `MAX_ATTEMPTS` times on deadlock: concurrent writers may lock rows in another order."""
    for attempt in range(1, MAX_ATTEMPTS + 1):
        try:
            with transaction.atomic():
                return _delete_with_dependents(model, ids)
        except OperationalError as error:
            if attempt == MAX_ATTEMPTS or getattr(error.__cause__, "sqlstate", None) != POSTGRES_DEADLOCK:
                raise


def _delete_with_dependents(model: type[models.Model], ids: list[int]) -> None:
    """Inside a transaction, lock `ids` first, so that no new row can reference them."""
    meta, quote = model._meta, connection.ops.quote_name
    # Inline the ids: the ORM would prepare each one again for every dependent table.
    id_list = ", ".join(f"{pk:d}" for pk in ids)
    target = f"{quote(meta.db_table)} WHERE {quote(str(meta.pk.column))} IN ({id_list})"
    fields: Any = meta.get_fields(include_hidden=True)
    relations = [field for field in fields if isinstance(field, models.ManyToOneRel)]
    if relations and connection.in_atomic_block and connection.features.has_select_for_update:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT 1 FROM {target} FOR UPDATE")
    for relation in relations:
        foreign_key = relation.field
        dependents = foreign_key.model._base_manager.filter(**{f"{foreign_key.name}__in": RawSQL(id_list, [])})
        if foreign_key.null and relation.on_delete is not models.CASCADE:
            dependents.update(**{foreign_key.name: None})
        else:
            purge_rows(dependents)
    # `QuerySet.delete` would load the rows and collect their dependents again.
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {target}")
