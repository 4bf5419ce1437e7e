"""A word-level diff of two texts."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from operator import itemgetter
from typing import Literal, TypedDict

# `SequenceMatcher` takes at least quadratic time in the token count.
MAX_TOKEN_COUNT = 1500
# Words, sentences and lines. The first that yields at most `MAX_TOKEN_COUNT` tokens is used.
_TOKEN_PATTERNS = (
    r"[\u3040-\u30ff\u4e00-\u9fff]\s*|[^\s\u3040-\u30ff\u4e00-\u9fff]+\s*|\s+",
    r"[^.!?\n]+[.!?\s]*|[.!?\s]+",
    r".+\n*|\n+",
)


SpanKind = Literal["same", "removed", "added"]


class DiffSpan(TypedDict):
    """The `same` and `removed` spans make up the first text, and the `same` and `added` spans the second."""

    kind: SpanKind
    text: str


def diff_words(before: str, after: str) -> list[DiffSpan]:
    old, new = [before], [after]
    for pattern in _TOKEN_PATTERNS:
        tokens = re.findall(pattern, before), re.findall(pattern, after)
        if max(map(len, tokens)) <= MAX_TOKEN_COUNT:
            old, new = tokens
            break
    groups = groupby((part for part in _diff_tokens(old, new) if part[1]), key=itemgetter(0))
    return [{"kind": kind, "text": "".join(text for _, text in parts)} for kind, parts in groups]


def _diff_tokens(old: list[str], new: list[str]) -> Iterator[tuple[SpanKind, str]]:
    """Match tokens without their trailing whitespace, so that a moved line break does not mark a word."""
    matcher = SequenceMatcher(None, [token.rstrip() for token in old], [token.rstrip() for token in new])
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change != "equal":
            yield "removed", "".join(old[old_start:old_end])
            yield "added", "".join(new[new_start:new_end])
            continue
        for first, second in zip(old[old_start:old_end], new[new_start:new_end], strict=True):
            common_length = len(first if first == second else first.rstrip())
            yield "same", first[:common_length]
            yield "removed", first[common_length:]
            yield "added", second[common_length:]
