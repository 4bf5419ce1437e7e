"""JSON parsing, and JSON Schema validation with a timeout and no network access."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, NoReturn

lazy from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
lazy from referencing import Registry
lazy from referencing.exceptions import Unresolvable
lazy from referencing.jsonschema import DRAFT202012, specification_with

from cases.checks.patterns import CHECK_TIMEOUT_SECONDS, compile_pattern, search_pattern

_FENCE = re.compile(r"(`{3,10}|~{3,10})[ \t]*(?:jsonc?\b)?", re.IGNORECASE)
_BRANCHING = {"$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "if", "enum", "items"}
_deadline: ContextVar[float] = ContextVar("deadline")


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_decode = json.JSONDecoder(parse_constant=_reject_constant).decode


def parse_json(text: str) -> Any:
    """Parse `text` as JSON, optionally inside one code fence. Raise ValueError if it is invalid."""
    text = text.strip()
    if (fence := _FENCE.match(text)) and text.endswith(fence[1]):
        text = text[fence.end() : -len(fence[1])].strip()
    try:
        return _decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_schema(value: Any) -> Any:
    """Return the schema in `value`, a dict or JSON text. Raise ValueError if it is invalid or unsupported."""
    schema = parse_json(value) if isinstance(value, str) else value
    if not isinstance(schema, dict):
        raise ValueError("the value must be a JSON Schema object")
    _compile_validator(json.dumps(schema))
    return schema


def find_schema_violation(schema: dict[str, Any], value: Any) -> str | None:
    """Return the first validation error of `value`, or None. Raise TimeoutError at the deadline."""
    validator = _compile_validator(json.dumps(schema))
    _deadline.set(time.thread_time() + CHECK_TIMEOUT_SECONDS * 2)
    try:
        error = next(validator.iter_errors(value), None)
    except RecursionError:
        return "the schema refers to itself without end, or the value is nested too deeply"
    except ArithmeticError:
        return "a number is too large to check"
    return error and f"at {error.json_path}: {error.message[:200]}"


@lru_cache(maxsize=1024)
def _compile_validator(text: str) -> Any:

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError(f"$schema must be a string, not {type(schema['$schema']).__name__}")
    draft = validators.validator_for(schema, default=Draft202012Validator)
    try:
        draft.check_schema(schema, format_checker=None)
        resource = specification_with(draft.ID_OF(draft.META_SCHEMA)).create_resource(schema)
        _prepare_schema(resource, Registry().resolver_with_root(resource), set())
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema at {error.json_path}: {error.message[:200]}") from None
    except Unresolvable as error:
        raise ValueError(f"the reference {error.ref!r} is not inside the schema; none is fetched") from None
    if '"unevaluatedProperties"' in text and '"patternProperties"' in text:
        # `jsonschema` matches these patterns with `re`, which has no timeout.
        raise ValueError("unevaluatedProperties cannot be combined with patternProperties")
    return _build_timed_validator_class(draft)(schema, registry=Registry())


def _prepare_schema(resource: Any, resolver: Any, seen: set[int]) -> None:
    """Validate each pattern and reference, and remove `$schema`, which would select an untimed validator."""
    schema = resource.contents
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    schema.pop("$schema", None)
    for pattern in [schema.get("pattern", ""), *schema.get("patternProperties", ())]:
        compile_pattern(str(pattern), False)
    for reference in filter(None, map(schema.get, ("$ref", "$dynamicRef"))):
        target = resolver.lookup(reference)
        _prepare_schema(DRAFT202012.create_resource(target.contents), target.resolver, seen)
    for subresource in resource.subresources():
        _prepare_schema(subresource, resolver.in_subresource(subresource), seen)


def _get_remaining_seconds() -> float:
    remaining_seconds = _deadline.get() - time.thread_time()
    if remaining_seconds < 0:
        raise TimeoutError
    return remaining_seconds


def _matches_pattern(pattern: str, text: str) -> bool:
    return search_pattern(pattern, text, False, min(_get_remaining_seconds(), CHECK_TIMEOUT_SECONDS))


@cache
def _build_timed_validator_class(draft: Any) -> Any:
    """Extend `draft` so that each keyword that matches a pattern or branches checks the deadline."""

    def validate_pattern(validator: Any, expression: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not _matches_pattern(expression, value):
            yield ValidationError(f"{value[:80]!r} does not match {expression!r}")

    def validate_pattern_properties(validator: Any, subschemas: Any, value: Any, _: Any) -> Iterator[Any]:
        for expression, subschema in subschemas.items() if isinstance(value, dict) else ():
            for key in value:
                if _matches_pattern(expression, key):
                    yield from validator.descend(value[key], subschema, path=key)

    def validate_additional_properties(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
            value = {key: value[key] for key in value if not any(_matches_pattern(p, key) for p in patterns)}
            schema = {"properties": schema.get("properties", {})}
        yield from draft.VALIDATORS["additionalProperties"](validator, rule, value, schema)

    def validate_unique_items(validator: Any, is_enabled: bool, value: Any, schema: Any) -> Iterator[Any]:
        # `jsonschema` compares all pairs of objects, which takes minutes on a long list.
        if is_enabled and isinstance(value, list) and len(set(map(_make_hashable, value))) < len(value):
            yield ValidationError("the list has repeated items")

    def with_deadline(keyword: Callable[..., Any]) -> Callable[..., Any]:
        def run_keyword(*arguments: Any) -> Any:
            _get_remaining_seconds()
            return keyword(*arguments)

        return run_keyword

    keywords = {name: with_deadline(draft.VALIDATORS[name]) for name in _BRANCHING & draft.VALIDATORS.keys()}
    keywords |= {
        "pattern": validate_pattern,
        "patternProperties": validate_pattern_properties,
        "additionalProperties": validate_additional_properties,
        "uniqueItems": validate_unique_items,
    }
    return validators.extend(draft, keywords)


def _make_hashable(value: Any) -> Any:
    """Return a key that is equal for equal JSON values: 1 equals 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((key, _make_hashable(part)) for key, part in value.items())
    if isinstance(value, list):
        return tuple(map(_make_hashable, value))
    return (bool, value) if isinstance(value, bool) else value
