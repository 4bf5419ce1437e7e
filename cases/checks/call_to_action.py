"""Detect a call to action: an imperative verb addressed to the reader."""

import re
import string
from collections.abc import Iterable
from typing import Any

from cases.checks.text import find_phrase_offsets, fold_phrase, fold_text

# fmt: off
ACTION_VERBS = frozenset({
    "accept", "act", "activate", "add", "apply", "approve", "book", "browse", "buy", "call", "check", "choose",
    "claim", "click", "collect", "complete", "confirm", "contact", "continue", "discover", "download",
    "enable", "explore", "find", "finish", "follow", "get", "go", "grab", "install", "join", "learn",
    "listen", "log", "manage", "open", "pay", "pick", "read", "redeem", "register", "renew", "reply",
    "reschedule", "reserve", "reset", "respond", "resume", "review", "save", "see", "select", "send", "set",
    "share", "shop", "sign", "start", "submit", "subscribe", "swipe", "tap", "track", "try", "update",
    "upgrade", "upload", "use", "verify", "view", "visit", "watch",
    "arrive", "bring", "cancel", "come", "create", "enter", "give", "head", "hurry", "leave", "make", "meet",
    "proceed", "take", "tell", "unlock", "vote",
})
# A verb that follows one of these is not imperative: "your review", "is open", "we will call".
_NON_IMPERATIVE_PREDECESSORS = frozenset({
    "a", "an", "the", "your", "our", "their", "my", "its", "no", "new", "final", "is", "are", "was", "were",
    "be", "been", "we", "we'll", "will", "i", "i'll", "they", "don't", "not", "never", "on", "under",
})
# An action verb can also be a noun ("software update"), so mid-clause it needs one of these as a neighbour.
_LEAD_INS = frozenset({"please", "to", "and", "or", "then", "so", "but", "you", "can", "should", "must", "let's"})
_OBJECTS = frozenset({"the", "a", "an", "your", "our", "this", "it", "us", "here"})
_UNAMBIGUOUS_VERBS = frozenset({"tap", "click", "swipe"})
_ADVERBS = frozenset({"now", "just", "also", "still", "simply", "kindly", "quickly"})
# Words that can precede the verb in a brief's `action`: "the user should board".
_ACTION_PREFIX_WORDS = _LEAD_INS | _ADVERBS | {"the", "user", "reader", "customer"}
# fmt: on
_WORD = re.compile(r"[a-z]+")
# Text that marks a clause's first word as a noun: "check-in", "update is ready", "download finished".
_NOUN_SUFFIX = re.compile(r"-[a-z]| (?:is|are|was|were|has|have|will|available|required|failed|finished)\b")


def get_action_verb(brief: dict[str, Any] | None) -> str | None:
    action = (brief or {}).get("action")
    words = fold_phrase(action).replace("_", " ").split() if isinstance(action, str) else []
    stripped_words = (word.strip(string.punctuation) for word in words)
    return next((word for word in stripped_words if word and word not in _ACTION_PREFIX_WORDS), None)


def has_call_to_action(text: str, custom_verbs: Iterable[str]) -> bool:
    """`custom_verbs` holds the brief's verb and `action_verbs`, which match at any position in a clause."""
    normalized_verbs = list(map(fold_phrase, custom_verbs))
    return any(_has_imperative(fold_text(line), normalized_verbs) for line in text.splitlines())


def _has_imperative(line: str, normalized_verbs: list[str]) -> bool:
    return any(
        _get_previous_word(line, start) not in _NON_IMPERATIVE_PREDECESSORS
        for verb in normalized_verbs
        for start in find_phrase_offsets(verb, line)
    ) or any(
        _is_imperative(line, verb, start)
        for verb in ACTION_VERBS.intersection(_WORD.findall(line))
        for start in find_phrase_offsets(verb, line)
    )


def _get_previous_word(line: str, start: int) -> str:
    words = line[max(start - 30, 0) : start].split()
    return next((word for word in reversed(words) if word not in _ADVERBS), "")


def _is_imperative(line: str, verb: str, start: int) -> bool:
    previous_word, end = _get_previous_word(line, start), start + len(verb)
    if previous_word in _NON_IMPERATIVE_PREDECESSORS or _NOUN_SUFFIX.match(line, end):
        return False
    starts_clause = not previous_word[-1:].isalpha()
    next_word = line[end + 1 : end + 12].partition(" ")[0] if line[end : end + 1] == " " else ""
    return (
        starts_clause or previous_word in _LEAD_INS or verb in _UNAMBIGUOUS_VERBS or next_word.rstrip(".!") in _OBJECTS
    )
