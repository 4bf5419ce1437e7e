"""The checks that a case's `constraints` enable."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from cases.checks.call_to_action import get_action_verb, has_call_to_action
from cases.checks.numbers import find_unlisted_numbers, parse_allowed_numbers
from cases.checks.placeholders import find_placeholders
from cases.checks.spec import Constraints
from cases.checks.text import contains_phrase, count_characters, fold_text

_NO_TITLE_MESSAGE = "the output has no title to measure; give it as title and body"


def check_constraints(
    constraints: Constraints, brief: dict[str, Any] | None, title: str | None, body: str
) -> Iterator[tuple[str, str | None]]:
    """Yield each enabled check's name with its failure message, or with None if it passed."""
    text = f"{title or ''}\n{body}"
    # Normalized separately, so that no phrase matches across the title and the body.
    normalized = f"{fold_text(title or '')}\n{fold_text(body)}"
    required = constraints.get("required_phrases", ())
    if "max_title_chars" in constraints:
        # A title embedded in a plain output cannot be measured, so the check fails.
        limit = constraints["max_title_chars"]
        yield "title_length", _NO_TITLE_MESSAGE if title is None else check_length("the title", title, limit)
    if "max_body_chars" in constraints:
        yield "body_length", check_length("the body", body, constraints["max_body_chars"])
    if "required_phrases" in constraints:
        missing = [phrase for phrase in required if not contains_phrase(normalized, phrase)]
        yield "required_phrases", f"missing {_format_quoted_list(missing)}" if missing else None
    if "forbidden_phrases" in constraints:
        found = [phrase for phrase in constraints["forbidden_phrases"] if contains_phrase(normalized, phrase)]
        yield "forbidden_phrases", f"holds the forbidden {_format_quoted_list(found)}" if found else None
    if "allowed_numbers" in constraints:
        yield "unsupported_numbers", _check_numbers(text, constraints["allowed_numbers"])
    # Text inside a required phrase, such as "[URGENT]", is not a placeholder.
    unfilled = [name for name in find_placeholders(text) if not any(name in phrase for phrase in required)]
    yield "placeholders", f"unfilled template slot {_format_quoted_list(unfilled)}" if unfilled else None
    if constraints.get("require_action"):
        yield "action", _check_action(text, get_action_verb(brief), constraints.get("action_verbs", []))


def check_length(subject: str, text: str, limit: int) -> str | None:
    if len(text) <= limit or (count := count_characters(text)) <= limit:
        return None
    return f"{subject} has {count:,} characters; the limit is {limit:,}"


def _check_numbers(text: str, allowed: list[str]) -> str | None:
    unsupported = find_unlisted_numbers(text, parse_allowed_numbers(tuple(allowed)))
    if not unsupported:
        return None
    subject = f"{_format_list(unsupported)} {'is' if len(unsupported) == 1 else 'are'}"
    if not allowed:
        return f"{subject} not allowed: this case allows no numbers"
    return f"{subject} not among the allowed numbers {_format_list(allowed)}"


def _check_action(text: str, verb: str | None, custom_verbs: list[str]) -> str | None:
    if has_call_to_action(text, [verb, *custom_verbs] if verb else custom_verbs):
        return None
    detail = f'neither "{verb}" nor another action verb' if verb else "no action verb"
    return f"nothing asks the reader to act: {detail}"


def _format_list(parts: Iterable[str]) -> str:
    entries = [part[:200] for part in islice(parts, 21)]
    return ", ".join(entries[:20]) + (" and more" if len(entries) > 20 else "")


def _format_quoted_list(phrases: Iterable[str]) -> str:
    return _format_list(f'"{phrase}"' for phrase in dict.fromkeys(phrases))
