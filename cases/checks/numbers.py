"""Extract numbers from text and compare them by value: 1,000 equals 1000, and 9.50 equals 9.5."""

import re
import unicodedata
from functools import lru_cache

# Commas group thousands (or lakhs) only in full groups, so "3,4" is two numbers and "1,000" is one.
_NUMBER = re.compile(
    r"(?:(?!0)\d{1,3}(?:(?:[\u00a0\u202f\u2009]\d{3}){1,6}|(?:,\d\d){0,6}(?:,\d{3}){1,6})(?!\d)|\d+)(?:\.\d+)*"
    r"|(?<![\w.!?%)\]\"'\u201d\u2019])\.\d+"
    r"|[\u00bc-\u00be\u2150-\u215e\u2460-\u2473\u2776-\u277f]"
)
# Regional formats that could also be several numbers: "9,50", "1.000,50", "1 000" and "1'000".
_REGIONAL = re.compile(
    r"(?<![\d.,])(?!\d{1,3}\.\d{3}(?![.,]?\d))(\d{1,3}(?:[ .'\u2019\u00a0\u202f\u2009]\d{3}){1,6}|\d{1,30})"
    r"(?:,(\d\d?))?(?![.,]?\d)"
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
# The separators of Arabic and full-width digits. Between ASCII digits, a full-width comma lists numbers.
_SEPARATOR = re.compile(r"(?<=\d)[\u066b\u066c\uff0e](?=\d)|(?<=[\uff10-\uff19])\uff0c(?=[\uff10-\uff19])")


def find_numbers(text: str) -> list[str]:
    """Return each number in `text` as written, including those inside words."""
    if not text.isascii():
        text = _SEPARATOR.sub(
            lambda separator: "." if separator[0] in "\u066b\uff0e" else ",", _INVISIBLE.sub("", text)
        )
    return _NUMBER.findall(text)


def find_unlisted_numbers(text: str, values: frozenset[str]) -> list[str]:
    """Return the numbers not in `values`. A regional format counts as one number if its value is in `values`."""

    def find_unlisted(text: str) -> list[str]:
        return list(
            dict.fromkeys(n for n in find_numbers(text) if n not in values and normalize_number(n) not in values)
        )

    def remove_if_listed(match: re.Match[str]) -> str:
        integer_part = "".join(filter(str.isdecimal, match[1]))
        is_listed = integer_part != match[0] and normalize_number(f"{integer_part}.{match[2] or ''}") in values
        return " " if is_listed else match[0]

    return find_unlisted(text) and find_unlisted(_REGIONAL.sub(remove_if_listed, text))


def normalize_number(number: str) -> str:
    """Return the canonical form of `number`, as a string so that no precision is lost."""
    if not (number.isascii() and number.isdigit()):
        if not any(map(str.isdecimal, number)):
            return f"{unicodedata.numeric(number):g}"
        number = "".join(c if c == "." else str(int(c)) for c in number if c == "." or c.isdecimal())
    integer_part, _, fraction = number.partition(".")
    if "." in fraction:  # a version or a date, where zeros are significant
        return number
    return f"{integer_part.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")


@lru_cache(maxsize=4096)
def parse_allowed_numbers(entries: tuple[str, ...]) -> frozenset[str]:
    """Return every number in `entries`, so that "7:30" and "$20" can be listed verbatim."""
    values: set[str] = set()
    for entry in entries:
        if not (numbers := find_numbers(entry)):
            raise ValueError(f"{entry!r} contains no number")
        values.update(map(normalize_number, numbers))
    return frozenset(values)
