"""A field type that accepts a multipart file, or the same content inline in JSON."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from evalcore.tabular.source import InputSource

UPLOAD_SCHEMA_KEY = "x-upload"
UPLOAD_SCHEMA = {"anyOf": [{"type": "array", "items": {"type": "object"}}, {"type": "object"}], UPLOAD_SCHEMA_KEY: True}


def _to_source(value: Any, info: ValidationInfo) -> InputSource:
    if isinstance(value, InputSource):
        return value
    if isinstance(value, list | dict):
        return InputSource(info.field_name or "request", value)
    raise ValueError("must be an uploaded file (for curl, write @ before its name), a list of rows or an object")


Upload = Annotated[
    InputSource, PlainValidator(_to_source), PlainSerializer(lambda source: source.name), WithJsonSchema(UPLOAD_SCHEMA)
]
