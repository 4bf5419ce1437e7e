"""Requests that the real APIs refuse, by their documentation. The stand-in refuses them too."""

import re

_SCHEMA_WORDS = {"type", "properties", "required", "additionalProperties", "enum", "items", "description"}
_ANTHROPIC_EFFORTS = ("low", "medium", "high", "xhigh", "max")


def find_request_error(body, path):
    """Why this request would get a 400, or None."""
    if "chat" in path:
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        if schema and _count_enum_values(schema) > 1000:
            return "Expected at most 1000 enum values in total within a single schema"
        return schema and _find_schema_error(schema)
    config = body.get("output_config", {})
    texts = [block["text"] for block in body.get("system", [])] + [one["content"] for one in body["messages"]]
    if not all(text.strip() for text in texts):
        return "text content blocks must contain non-whitespace text"
    if body["messages"][-1]["role"] != "user":
        return "this model does not support prefill"
    if config.get("effort", "low") not in _ANTHROPIC_EFFORTS:
        return "output_config.effort is not a level"
    return _find_schema_error(config["format"]["schema"]) if "format" in config else None


def find_batch_error(requests):
    ids = [entry["custom_id"] for entry in requests]
    if not 0 < len(ids) == len(set(ids)) <= 100_000:
        return "a batch holds from 1 to 100,000 requests, each with an id of its own"
    return None if all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", one) for one in ids) else "custom_id is malformed"


def _count_enum_values(schema):
    return len(schema.get("enum", ())) + sum(map(_count_enum_values, schema.get("properties", {}).values()))


def _find_schema_error(schema):
    if unknown := schema.keys() - _SCHEMA_WORDS:
        return f"the schema keyword {min(unknown)} is not supported"
    inner = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and schema.get("required") == list(inner)
    if schema["type"] == "object" and not closed:
        return "an object must require all of its properties, and allow no others"
    return next(filter(None, map(_find_schema_error, inner.values())), None)
