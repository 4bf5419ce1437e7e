"""The schema of a case. Checks are plain dicts, which validate quickly and are stored unchanged."""

from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_validator, with_config

from cases.checks.json_schema import parse_schema
from cases.checks.numbers import parse_allowed_numbers
from cases.checks.patterns import compile_pattern
from cases.checks.text import fold_text
from evalcore.schema import InputSchema, Name

ListEntry = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _parse_limit(value: Any) -> int:
    digits = str(value).strip().removesuffix(".0")
    if not digits.isdecimal():
        raise ValueError(f"the value must be a non-negative integer, not {value!r}")
    return int(digits)


def _parse_text(value: Any) -> str:
    if type(value) not in (str, int, float):
        raise ValueError(f"the value must be a string, not {type(value).__name__}")
    return str(value)


def _parse_nonempty_text(value: Any) -> str:
    if value == "":
        raise ValueError("the value must not be empty")
    return value if type(value) is str else _parse_text(value)


def _parse_pattern(value: Any) -> str:
    compile_pattern(pattern := _parse_nonempty_text(value), True)
    return pattern


def _reject_value(value: Any) -> None:
    if value not in (None, "", True):
        raise ValueError("this check takes no value; use json_schema to check the structure")


def _validate_phrases(phrases: list[str]) -> list[str]:
    if not all(phrase.isascii() or fold_text(phrase) for phrase in phrases):
        raise ValueError("a phrase has only invisible characters")
    return phrases


def _expand_exponents(entries: Any) -> Any:
    """Format floats without an exponent: `str(0.00001)` is "1e-05", which would allow 1 and 5."""
    if not isinstance(entries, list):
        return entries
    return [f"{Decimal(repr(entry)):f}" if type(entry) is float else entry for entry in entries]


def _validate_numbers(entries: list[str]) -> list[str]:
    parse_allowed_numbers(tuple(entries))
    return entries


# Maps each assertion type to the function that validates and normalizes its value.
ASSERTION_TYPES: dict[str, Callable[[Any], Any]] = {
    "contains": _parse_nonempty_text,
    "not_contains": _parse_nonempty_text,
    "regex": _parse_pattern,
    "equals": _parse_text,
    "json": _reject_value,
    "json_schema": parse_schema,
    "max_words": _parse_limit,
    "max_chars": _parse_limit,
    "judge": _parse_nonempty_text,
}

Limit = Annotated[int, BeforeValidator(_parse_limit)]
Phrases = Annotated[list[ListEntry], AfterValidator(_validate_phrases)]


@with_config(extra="forbid", coerce_numbers_to_str=True)
class Constraints(TypedDict, total=False):
    max_title_chars: Limit
    max_body_chars: Limit
    required_phrases: Phrases
    forbidden_phrases: Phrases
    allowed_numbers: Annotated[list[ListEntry], BeforeValidator(_expand_exponents), AfterValidator(_validate_numbers)]
    require_action: bool
    action_verbs: Phrases


LIST_CONSTRAINTS = ("required_phrases", "forbidden_phrases", "allowed_numbers", "action_verbs")


@with_config(extra="forbid", coerce_numbers_to_str=True)
class Assertion(TypedDict):
    type: str
    value: NotRequired[Any]
    id: NotRequired[str]
    case_sensitive: NotRequired[bool]


def _validate_assertion(assertion: Assertion) -> Assertion:
    assertion_type = assertion["type"]
    if assertion_type not in ASSERTION_TYPES:
        raise ValueError(f"unknown check type {assertion_type!r}; the types are {', '.join(ASSERTION_TYPES)}")
    try:
        assertion["value"] = ASSERTION_TYPES[assertion_type](assertion.get("value"))
    except ValueError as error:
        raise ValueError(f"{assertion_type}: {error}") from None
    return assertion


class CaseSpec(InputSchema):
    """One task and its checks. Empty `constraints` enable the placeholder check; None does not."""

    id: Name
    brief: dict[str, Any] | None = None
    input: str = ""
    category: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""
    reference: str = ""
    split: Literal["dev", "holdout"] = "dev"
    constraints: Constraints | None = None
    assertions: list[Annotated[Assertion, AfterValidator(_validate_assertion)]] = Field([], max_length=200)

    @field_validator("input", "category", "reference", mode="before")
    @classmethod
    def _convert_null_to_blank(cls, value: Any) -> Any:
        return "" if value is None else value

    @field_validator("split", mode="before")
    @classmethod
    def _normalize_split(cls, value: Any) -> Any:
        return str(value or "dev").strip().lower()
