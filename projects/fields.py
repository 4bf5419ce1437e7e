import json
from typing import Any

from django.db import models


class OrderedJSONField(models.JSONField):
    """JSON stored as text, because PostgreSQL's jsonb does not preserve key order."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return json.dumps(value, ensure_ascii=False)
