"""Split a reply schema that exceeds a provider's limits into several, by top-level property."""

import json
import re
from dataclasses import replace
from itertools import batched
from typing import Any

from model_calls.providers.registry import ModelName
from model_calls.providers.types import ModelRequest, build_object_schema

MAX_ENUM_VALUE_COUNT = 1000
# OpenAI allows 120,000 characters of property names and enum values. The serialised length bounds that.
MAX_SCHEMA_LENGTH = 120_000
# Anthropic publishes no size limit, so only its rejection shows that a schema exceeds it.
_SCHEMA_TOO_LARGE = re.compile(r"(grammar|schema) is too (large|complex)", re.IGNORECASE)


def split_schema(model: ModelName, schema: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Return the partial schemas to request in turn, or an empty list if `schema` fits in one request."""
    if model.provider != "openai" or not schema:
        return []
    groups: list[dict[str, Any]] = [{}]
    value_count = length = 0
    for name, subschema in schema["properties"].items():
        added_count, added_length = _count_enum_values(subschema), len(json.dumps({name: subschema}))
        value_count, length = value_count + added_count, length + added_length
        if groups[-1] and (value_count > MAX_ENUM_VALUE_COUNT or length > MAX_SCHEMA_LENGTH):
            groups.append({})
            value_count, length = added_count, added_length
        groups[-1][name] = subschema
    return [build_object_schema(group) for group in groups] if len(groups) > 1 else []


def is_schema_size_error(error: object) -> bool:
    return bool(_SCHEMA_TOO_LARGE.search(str(error)))


def halve_schema(schema: dict[str, Any]) -> list[dict[str, Any]]:
    properties = schema["properties"]
    halves = batched(properties.items(), (len(properties) + 1) // 2, strict=False)
    return [build_object_schema(dict(half)) for half in halves]


def build_partial_request(request: ModelRequest, schema: dict[str, Any]) -> ModelRequest:
    """Return `request` restricted to the properties of `schema`. The cacheable system prompt is unchanged."""
    instruction = f"In this reply, give only these keys: {', '.join(schema['properties'])}."
    return replace(request, user=f"{request.user}\n\n{instruction}", schema=schema)


def _count_enum_values(schema: dict[str, Any]) -> int:
    return len(schema.get("enum", ())) + sum(map(_count_enum_values, schema.get("properties", {}).values()))
