"""Convert promptfoo assertions to checks. Code is never run; unsupported assertions are counted and reported."""

import re
from collections import Counter
from typing import Any

from evalcore.formats.external.records import ExternalRecord
from evalcore.tabular.cells import to_cell_text
from evalcore.tabular.problems import quote_value

_MODEL_GRADED_TYPES = (
    "llm-rubric|g-eval|factuality|model-graded-[a-z]+|answer-relevance|context-(?:faithfulness|recall|relevance)"
    "|conversation-relevance|search-rubric"
)
_OTHER_TYPES = (
    "i?contains(?:-[a-z]+)?|equals|regex|starts-with|is-[a-z-]+|javascript|python|ruby|webhook|similar(?::[a-z]+)?"
    "|classifier|moderation|guardrails|cost|latency|levenshtein|perplexity(?:-score)?|rouge-[a-z]|bleu|gleu"
    "|meteor|finish-reason|word-count|pi|select-best|max-score|tool-call-f1|trace-[a-z-]+|fn|eval|grade"
)
_SHORTHAND = re.compile(rf"((?:not-)?(?:{_MODEL_GRADED_TYPES}|{_OTHER_TYPES}))(?:\([\d.]+\))?(?::(.*))?", re.DOTALL)
# promptfoo keeps adding types, so any lowercase `name:` prefix is taken for one, except a URL's scheme.
_UNKNOWN_TYPE = re.compile(r"([a-z][a-z\d_-]*)(?:\([\d.]+\)(?::|\Z)|:(?!//))")
_LIST_SUFFIXES = ("-all", "-any")
_TYPE_ALIASES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")

_SEPARATORS = re.compile(r"[\s,]*")
_FIELD = re.compile(r'"(?P<quoted>(?:\\["\\]|""|[^"])*+)"\s*(?=,|\Z)|(?P<plain>[^",][^,]*)')
_ESCAPE = re.compile(r'\\(["\\])|"(")')


class PromptfooAssertion(ExternalRecord):
    type: str
    value: Any = None
    metric: str | None = None
    provider: Any = None
    transform: Any = None
    weight: float | None = None

    @property
    def is_judged(self) -> bool:
        return bool(re.fullmatch(f"(?:not-)?(?:{_MODEL_GRADED_TYPES})", self.type))


def parse_assertion_cell(text: str) -> dict[str, Any]:
    """Parse a `type: value` cell. Any other text is an `equals` assertion."""
    if text.startswith("file://"):
        return {"type": "code in a file"}
    if not (match := _SHORTHAND.fullmatch(text)):
        unknown = _UNKNOWN_TYPE.match(text)
        return {"type": unknown[1]} if unknown else {"type": "equals", "value": text}
    kind, value = _TYPE_ALIASES.get(match[1], match[1]), (match[2] or "").strip()
    return {"type": kind, "value": split_list_value(value) if kind.endswith(_LIST_SUFFIXES) else value or None}


def convert_assertion(
    assertion: PromptfooAssertion, variables: dict[str, Any], skipped: Counter[str]
) -> list[dict[str, Any]]:
    kind = assertion.type
    raw_values = assertion.value if isinstance(assertion.value, list) else [assertion.value]
    values = [_substitute_variables(to_cell_text(value) or "", variables) for value in raw_values]
    if assertion.transform or assertion.weight == 0:
        kind += " with a transform" if assertion.transform else " with no weight"
    elif any(value.startswith("file://") or "{{" in value or "{%" in value for value in values):
        kind += " with a template or a file"
    else:
        if kind.endswith(_LIST_SUFFIXES) and isinstance(assertion.value, str):
            values = split_list_value(values[0])
        if checks := _build_checks(kind, values, assertion.value):
            return checks
    skipped[kind] += 1
    return []


def _substitute_variables(text: str, variables: dict[str, Any]) -> str:
    return _VARIABLE.sub(lambda m: to_cell_text(variables[m[1]]) or "" if m[1] in variables else m[0], text)


def _build_checks(kind: str, values: list[str], raw: Any) -> list[dict[str, Any]]:
    def build_text_checks(name: str, texts: list[str]) -> list[dict[str, Any]]:
        return [{"type": name, "value": text, "case_sensitive": "icontains" not in kind} for text in texts]

    match kind.replace("icontains", "contains"):
        case "contains" | "contains-all":
            return build_text_checks("contains", values)
        case "not-contains" | "not-contains-any":
            return build_text_checks("not_contains", values)
        case "contains-any":
            return build_text_checks("regex", ["|".join(map(re.escape, values))])
        case "regex":
            return build_text_checks("regex", values)
        case "starts-with":
            return build_text_checks("regex", [rf"\A{re.escape(value)}" for value in values])
        case "equals" if not isinstance(raw, dict | list):
            return build_text_checks("equals", values)
        case "is-json":
            return [{"type": "json_schema", "value": raw} if raw else {"type": "json"}]
        case "llm-rubric":
            return [{"type": "judge", "value": "\n".join(values)}]
    return []


def split_list_value(text: str) -> list[str]:
    """Split a `-any` or `-all` assertion's `text` at unquoted commas. Raise ValueError on a malformed quoted field."""
    values: list[str] = []
    index = 0
    while (separators := _SEPARATORS.match(text, index)) and separators.end() < len(text):
        if not (field := _FIELD.match(text, separators.end())):
            raise ValueError(f"{quote_value(text)} has an unclosed quote, or text after a closing quote")
        plain = field["plain"]
        values.append(plain.strip() if plain else _ESCAPE.sub(r"\1\2", field["quoted"]))
        index = field.end()
    return values
