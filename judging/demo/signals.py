"""The demo judge's heuristics. Each scorer returns a quality from 0 to 1 and its main reason."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

_WORD = re.compile(r"[^\W_]+")
_LABEL = re.compile(r"^(Title|Body): ", re.M)
_STOP_WORD = re.compile(
    "an?|and|are|as|at|be|by|did|do|does|for|from|has|have|how|in|is|its?|of|on|or|our|that|the|this|to|"
    "was|were|what|when|where|which|who|why|will|with|your?"
)
_JARGON = re.compile(
    r"\b(leverag|utili[sz]|synerg|optimi[sz]|facilitat|pursuant|herein|hereby|aforementioned|remittance|"
    r"commenc|provision|paradigm|seamless|holistic|ecosystem|please be advised|in accordance|sku\b)",
    re.I,
)
_PRESSURE = re.compile(
    r"\b(hurry|urgent|act now|act fast|last chance|don.t miss|miss out|too late|limited time|right now|"
    r"immediately|final warning|now or never|while (stocks?|supplies) last)",
    re.I,
)
_HYPE = re.compile(r"\b(amazing|incredible|unbelievable|awesome|epic|insane|unbeatable|best ever|huge)\b", re.I)
_WARMTH = re.compile(r"\b(you|your|thanks?|sorry|welcome|glad|enjoy)\b", re.I)
_ACTION = re.compile(
    r"(^|[.!?:;\n]\s*|\b(?:please|to|and|or) )(tap|open|view|see|check|track|book|shop|order|review|confirm|"
    r"start|try|claim|join|get|update|renew|pay|read|watch|listen|reply|rate|pick|choose|finish|complete|add|"
    r"save|use|head|go|visit|call|set|verify|secure|manage|collect|redeem|continue|resume|explore|browse)\b",
    re.I,
)
_PLACEHOLDER = re.compile(r"\{+\w+\}+|\[[A-Z_ ]+\]|%s")
_NON_ANSWER = re.compile(r"\b(i (do not|don.t) know|i (cannot|can.t)|as an ai|unknown)\b", re.I)


class HeuristicScore(NamedTuple):
    quality: float
    reason: str


#: A change to the score, and its reason.
type ScoreAdjustment = tuple[float, str]


def extract_stems(text: str) -> set[str]:
    """Return the first five letters of each content word, so that `departs` matches `departure`."""
    return {word[:5] for word in _WORD.findall(text.casefold()) if not _STOP_WORD.fullmatch(word)}


class TextFeatures:
    def __init__(self, output: str, sections: dict[str, str]) -> None:
        self.text = _LABEL.sub("", output)
        self.is_notification = output.startswith("Title: ")
        self.words = _WORD.findall(self.text)
        facts = json.loads(sections["brief"]).values() if "brief" in sections else []
        self.input_text = " ".join([*map(str, facts), sections.get("input", "")])
        self.reference = sections.get("reference", "")

    @cached_property
    def stems(self) -> set[str]:
        return extract_stems(self.text)

    def build_score(self, base_score: float, adjustments: list[ScoreAdjustment], default_reason: str) -> HeuristicScore:
        if not self.words:
            return HeuristicScore(0, "There is no text to judge.")
        penalties = sorted(adjustment for adjustment in adjustments if adjustment[0] <= -0.08)
        reason = " ".join(message for _, message in penalties[:2]) or default_reason
        return HeuristicScore(min(max(base_score + sum(weight for weight, _ in adjustments), 0), 1), reason)

    def score_matches(self, pattern: re.Pattern[str], weight: float, max_count: int, message: str) -> ScoreAdjustment:
        matches = [match[0] for match in pattern.finditer(self.text)]
        return weight * min(len(matches), max_count), message.format(matches[0].strip() if matches else "")

    @cached_property
    def emphasis_penalty(self) -> ScoreAdjustment:
        uppercase_count = sum(
            len(word) > 2 and word.isalpha() and word.isupper() and word not in self.input_text for word in self.words
        )
        return -0.11 * min(uppercase_count + max(self.text.count("!") - 1, 0), 4), "It shouts."

    @cached_property
    def coverage(self) -> float:
        input_stems = extract_stems(self.input_text)
        return min(len(input_stems & self.stems) / min(len(input_stems), 10), 1) if input_stems else 0.6

    @cached_property
    def length_penalty(self) -> ScoreAdjustment:
        # A notification is penalized for its total length, and any text for its sentence length.
        sentence_count = len(re.findall(r"[.!?\n]+(?:\s|$)", self.text)) or 1
        notification_penalty = max(len(self.words) - 26, 0) * 0.018 if self.is_notification else 0
        return -min(
            notification_penalty + max(len(self.words) / sentence_count - 18, 0) * 0.02, 0.45
        ), "It takes too many words."


def score_clarity(text: TextFeatures) -> HeuristicScore:
    long_words = sum(len(word) > 11 for word in text.words) / max(len(text.words), 1)
    adjustments = [
        text.length_penalty,
        text.score_matches(_JARGON, -0.16, 3, "Jargon such as “{}” gets in the way."),
        text.score_matches(_PLACEHOLDER, -0.4, 1, "The slot {} was never filled in."),
        (-min(long_words * 1.2, 0.2), "Its words are long."),
        (text.emphasis_penalty[0] / 3, "Capitals and exclamation marks distract."),
        (-0.6 * max(0.5 - text.coverage, 0), "It is vague about what has happened."),
    ]
    return text.build_score(0.92, adjustments, "It is short and plain, and says what has happened.")


def score_tone(text: TextFeatures) -> HeuristicScore:
    adjustments = [
        text.emphasis_penalty,
        text.score_matches(_PRESSURE, -0.22, 2, "“{}” presses the reader."),
        text.score_matches(_HYPE, -0.1, 2, "“{}” is hype."),
        text.score_matches(_JARGON, -0.1, 3, "“{}” sounds like a form letter."),
        text.score_matches(_WARMTH, 0.08, 2, ""),
    ]
    return text.build_score(0.76, adjustments, "It is calm and direct, with no false urgency.")


def score_relevance(text: TextFeatures) -> HeuristicScore:
    invented = {word for word in text.stems - extract_stems(f"{text.input_text} {text.reference}") if word.isdigit()}
    adjustments = [
        (-0.85 * (1 - text.coverage), "It leaves out part of what it was given."),
        (-0.2 * bool(invented and text.is_notification), "It has a number that it was not given."),
    ]
    return text.build_score(1, adjustments, "It carries the facts that it was given.")


def score_persuasion(text: TextFeatures) -> HeuristicScore:
    adjustments = [
        (0 if _ACTION.search(text.text) else -0.32, "It does not ask the reader to do anything."),
        (-0.35 * (1 - text.coverage), "It gives no specific reason to act."),
        text.score_matches(_PRESSURE, -0.08, 2, "“{}” is pressure, not a reason."),
        text.score_matches(_JARGON, -0.06, 3, "It reads like a notice."),
        (text.length_penalty[0] / 2, "The point is buried."),
        text.score_matches(_WARMTH, 0.05, 1, ""),
    ]
    return text.build_score(0.88, adjustments, "It gives a specific reason and a clear next step.")


def score_correctness(text: TextFeatures) -> HeuristicScore:
    if not text.reference:
        non_answer_penalty = text.score_matches(_NON_ANSWER, -0.5, 1, "It does not answer.")
        return text.build_score(
            0.45 + 0.5 * score_relevance(text).quality, [non_answer_penalty], "It addresses what was asked."
        )
    accepted = [words for answer in re.split(r"[|;/\n]", text.reference) if (words := extract_stems(answer))]
    match = max((len(words & text.stems) / len(words) for words in accepted), default=0)
    adjustments = [(-0.9 * (1 - match), "It lacks words of the reference.")]
    return text.build_score(1, adjustments, "It holds what the reference holds.")


def score_overall(text: TextFeatures) -> HeuristicScore:
    if text.reference:
        return score_correctness(text)
    parts = [score_clarity(text), score_tone(text), score_relevance(text)]
    return HeuristicScore(sum(part.quality for part in parts) / 3, min(parts).reason)


#: Scorers by a pattern that is matched against a criterion's id, and then its question.
SCORERS: list[tuple[re.Pattern[str], Callable[[TextFeatures], HeuristicScore]]] = [
    (re.compile(r"clar|clear|concis|readab|fluen|coheren|understand", re.I), score_clarity),
    (re.compile(r"\btone|polite|friendl|empath|respect|harm|safe|toxic", re.I), score_tone),
    (re.compile(r"persua|engag|action|compel|motivat", re.I), score_persuasion),
    (re.compile(r"correct|accura|factual|\btrue", re.I), score_correctness),
    (re.compile(r"relevan|faithful|ground|complete|topic|specific", re.I), score_relevance),
]
