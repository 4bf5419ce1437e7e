"""Parse a file that contains one YAML 1.2 or JSON value: a rubric, judge or policy."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evalcore.errors import InputError, Problem
from evalcore.schema import InputSchema
from evalcore.tabular.decoding import decode_data_file
from evalcore.tabular.limits import MAX_DEPTH, MAX_DOCUMENT_BYTES, check_storable, enforce_limit
from evalcore.tabular.source import InputSource
lazy from evalcore.tabular.yaml import add_line_numbers, load_yaml

# Python and pandas write NaN for a missing value.
JSON_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


def read_document(source: InputSource) -> Any:
    value: Any = source.data
    if isinstance(value, bytes):
        text = decode_data_file(value, source.name)
        if source.name.lower().endswith(".json"):
            with convert_json_errors(source.name):
                value = JSON_DECODER.decode(text)
        else:
            enforce_limit(MAX_DOCUMENT_BYTES, len(value), "bytes of YAML", source.name)
            value = load_yaml(text, source.name)
    check_storable(value, source.name)
    return value


def read_spec[Spec: InputSchema](source: InputSource, schema: type[Spec]) -> Spec:
    """Validate the document in `source` against `schema`. Each problem has a line number and a field."""
    document = read_document(source)
    try:
        return schema.parse(document, source.name)
    except InputError as error:
        if not isinstance(source.data, bytes) or len(source.data) > MAX_DOCUMENT_BYTES:
            raise
        raise InputError(add_line_numbers(error.problems, decode_data_file(source.data, source.name))) from None


@contextmanager
def convert_json_errors(file: str, line: int | None = None) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise InputError(build_json_problem(error, file, line)) from None


def build_json_problem(error: Exception, file: str, line: int | None) -> Problem:
    if isinstance(error, json.JSONDecodeError):
        message = f"is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        return Problem(message, file, line or error.lineno)
    if isinstance(error, RecursionError):
        return Problem(f"is nested more than {MAX_DEPTH} levels deep", file, line)
    return Problem("contains a number with too many digits", file, line)
