from hashlib import blake2b
from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from pydantic_core import to_json

BATCH_SIZE = 2000


def hash_row(
    case_key: str,
    item_key: str,
    brief: dict[str, Any] | None,
    case_input: str | None,
    reference: str | None,
    text: str,
    text_b: str | None,
) -> int:
    """A frozen copy of `cases.content_hash.hash_content`. Changing that function requires a new migration."""
    task = [sorted(brief.items()), case_input or ""] if brief else case_input
    parts = [task or [case_key], reference or "", [text, text_b] if text or text_b else item_key]
    return int.from_bytes(blake2b(to_json(parts), digest_size=8).digest(), signed=True)


def fill_content_hashes(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Erased items keep the hash 0, since their text is gone."""
    connection, model = schema_editor.connection, apps.get_model("cases", "Item")
    rows = (
        model._base_manager.using(connection.alias)
        .filter(erased=False)
        .order_by("pk")
        .values_list(
            *("pk", "case__key", "key", "case__brief", "case__input"),
            *("case__reference", "output__text", "output_b__text"),
        )
    )
    last_id = 0
    while batch := list(rows.filter(pk__gt=last_id)[:BATCH_SIZE]):
        hashes = [(hash_row(*columns), pk) for pk, *columns in batch]
        with connection.cursor() as cursor:
            cursor.executemany(f"UPDATE {model._meta.db_table} SET content_hash = %s WHERE id = %s", hashes)
        last_id = batch[-1][0]


class Migration(migrations.Migration):
    dependencies = [("cases", "0002_saved_variant")]

    operations = [
        migrations.AddField(model_name="item", name="content_hash", field=models.BigIntegerField(default=0)),
        migrations.RunPython(fill_content_hashes, migrations.RunPython.noop, elidable=True),
    ]
