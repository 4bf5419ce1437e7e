"""The checks for a case's `assertions`. Each function returns a failure message, or None."""

from collections.abc import Callable

from cases.checks.constraints import check_length
from cases.checks.json_schema import find_schema_violation, parse_json
from cases.checks.patterns import CHECK_TIMEOUT_SECONDS, search_pattern
from cases.checks.spec import Assertion
from cases.checks.text import count_words, normalize_unicode


def _contains_value(assertion: Assertion, text: str) -> bool:
    case_sensitive = assertion.get("case_sensitive", False)
    return normalize_unicode(assertion["value"], case_sensitive) in normalize_unicode(text, case_sensitive)


def _check_contains(assertion: Assertion, text: str) -> str | None:
    return None if _contains_value(assertion, text) else f"does not contain {_quote_excerpt(assertion['value'])}"


def _check_not_contains(assertion: Assertion, text: str) -> str | None:
    return f"contains {_quote_excerpt(assertion['value'])}" if _contains_value(assertion, text) else None


def _check_regex(assertion: Assertion, text: str) -> str | None:
    # Try the raw text first: the pattern may match a carriage return or a combining accent.
    variants = dict.fromkeys([text, normalize_unicode(text, True)])
    ignore_case = not assertion.get("case_sensitive")
    matches = any(search_pattern(assertion["value"], form, ignore_case, CHECK_TIMEOUT_SECONDS) for form in variants)
    return None if matches else f"does not match /{assertion['value']}/"


def _check_equals(assertion: Assertion, text: str) -> str | None:
    case_sensitive = assertion.get("case_sensitive", True)
    if normalize_unicode(assertion["value"].strip(), case_sensitive) == normalize_unicode(text.strip(), case_sensitive):
        return None
    return f"expected {_quote_excerpt(assertion['value'])}, got {_quote_excerpt(text)}"


def _check_json(assertion: Assertion, text: str) -> str | None:
    try:
        value = parse_json(text)
    except ValueError as error:
        return f"not valid JSON: {error}"
    return find_schema_violation(assertion["value"], value) if assertion["type"] == "json_schema" else None


def _check_max_words(assertion: Assertion, text: str) -> str | None:
    count, limit = count_words(text), assertion["value"]
    return f"the output has {count:,} words; the limit is {limit:,}" if count > limit else None


def _check_max_chars(assertion: Assertion, text: str) -> str | None:
    return check_length("the output", text, assertion["value"])


def _quote_excerpt(text: str) -> str:
    return f'"{text}"' if len(text) <= 120 else f'"{text[:120]}…"'


ASSERTION_CHECKS: dict[str, Callable[[Assertion, str], str | None]] = {
    "contains": _check_contains,
    "not_contains": _check_not_contains,
    "regex": _check_regex,
    "equals": _check_equals,
    "json": _check_json,
    "json_schema": _check_json,
    "max_words": _check_max_words,
    "max_chars": _check_max_chars,
}
