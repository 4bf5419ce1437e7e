"""Parse a model's reply as one JSON object, tolerating invalid escapes inside string values."""

import json
import re
from typing import Any

_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
# A string value ends at the first unescaped quote that precedes another key or a closing brace.
_STRING_VALUE = re.compile(r'("\s*:\s*")((?:\\.|[^\\])*?)("(?=\s*(?:,\s*"[^"\n]*"\s*:|\}))|\\?\Z)', re.DOTALL)
_LATEX_COMMAND = r"[bf][a-z]|(?:n(?:eq?|u|ot|abla)|r(?:ho|ight\w*|angle)|t(?:o|au|an|imes|heta|ext\w*))\b"
_ESCAPE_OR_QUOTE = re.compile(
    rf'(?P<valid>\\(?!{_LATEX_COMMAND})(?:["\\/bfnrt]|u[0-9a-fA-F]{{4}}))|(?P<key_end>"\s*:)|["\\]'
)


class DuplicateKeyError(ValueError):
    """An object has two different values for one key."""


def parse_json_reply(text: str) -> Any:
    """Parse all of `text`, without its code fence. Raise ValueError unless it is exactly one JSON value.

    Only the contents of string values are repaired, never the structure.
    """
    text = text.strip()
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1]
    try:
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError:
            return _DECODER.decode(_STRING_VALUE.sub(_repair_string_value, text))
    except RecursionError:
        raise ValueError("JSON nesting is too deep") from None


def _repair_string_value(match: re.Match[str]) -> str:
    return match[1] + _ESCAPE_OR_QUOTE.sub(_escape_character, match[2]) + match[3]


def _escape_character(match: re.Match[str]) -> str:
    if match["key_end"]:
        # Escaping this quote could hide a second level inside a reason.
        raise ValueError("a string value contains an unescaped key")
    return match["valid"] or f"\\{match[0]}"


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs) and any(repr(result[key]) != repr(value) for key, value in pairs):
        raise DuplicateKeyError
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_build_object, strict=False)
