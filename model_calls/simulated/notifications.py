"""Simulated push notifications, which follow the prompt's rules except at `VIOLATION_RATE`."""

import random
import re
from typing import NamedTuple

HYPE_PHRASES = ("Hurry!", "Last chance!", "Don't miss out!", "Act now!", "Final call!")
FABRICATED_CLAIMS = ("Save 20% today only.", "Only 3 left.", "Ends in 24 hours.", "It's free, {first_name}!")
VIOLATION_RATE = 0.15
# Facts that describe the notification and are not part of its text.
_METADATA_FACT_NAMES = ("action", "audience", "tone", "goal", "channel", "title", "body")
_FACT = re.compile(r"^(\w{1,40}(?: \w{1,20})?): (.+)$", re.MULTILINE)


class SimulatedNotification(NamedTuple):
    title: str
    body: str


class NotificationRules(NamedTuple):
    title_limit: int
    body_limit: int
    required: list[str]
    forbidden: list[str]


def extract_section(prompt: str, tag: str) -> str:
    return prompt.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def extract_facts(prompt: str) -> dict[str, str]:
    source = extract_section(prompt, "facts") or extract_section(prompt, "brief")
    if facts := dict(_FACT.findall(source or prompt)):
        return facts
    paragraphs = [part for part in prompt.split("\n\n") if "JSON" not in part]
    return {"event": " ".join((source or (paragraphs or [""])[-1]).split())}


def extract_rules(prompt: str) -> NotificationRules:
    def find_limit(part: str) -> int:
        match = re.search(rf"\b{part}\b[^\n.\d]{{0,40}}(\d{{1,6}}) char", prompt, re.IGNORECASE)
        return int(match[1]) if match else 1000

    def find_phrases(verb: str) -> list[str]:
        lines = re.findall(rf"\b(?:{verb})\b.*", prompt, re.IGNORECASE)
        return [phrase for line in lines for phrase in re.findall(r'"([^"]+)"', line)]

    return NotificationRules(
        find_limit("title"), find_limit("body"), find_phrases("include"), find_phrases("never use|avoid|do not use")
    )


def compose_notification(prompt: str, rng: random.Random) -> SimulatedNotification:
    facts, rules = extract_facts(prompt), extract_rules(prompt)
    action = _format_sentence(facts.get("action", "Open the app"))
    sentences = [_format_sentence(value) for name, value in facts.items() if name.lower() not in _METADATA_FACT_NAMES]
    sentences = [text for text in sentences if not any(word.lower() in text.lower() for word in rules.forbidden)]
    title = _shorten_title((sentences or [action])[0], min(rules.title_limit, 60))
    sentences = [text for text in sentences if text != _format_sentence(title)]
    forbids_fabrication = re.search(r"only (its|these|the)\s+facts|do not invent|no numbers", prompt, re.IGNORECASE)
    forbids_hype = re.search(r"\b(calm|plain|no hype|no urgency)\b", prompt, re.IGNORECASE) or rules.forbidden
    if not forbids_fabrication and rng.random() < 0.6:
        sentences.append(rng.choice(FABRICATED_CLAIMS))
    if not forbids_hype:
        title = f"{rng.choice(HYPE_PHRASES)} {title}"
    body = _fit_body(title, sentences, action, rules)
    # A prompt with a critique is a revision step, which introduces no violation.
    if not extract_section(prompt, "critique") and rng.random() < VIOLATION_RATE:
        return _inject_violation(SimulatedNotification(title, body), rules, rng)
    return SimulatedNotification(title, body)


def write_critique(prompt: str) -> str:
    draft, rules = dict(_FACT.findall(extract_section(prompt, "draft"))), extract_rules(prompt)
    title, body = draft.get("Title", ""), draft.get("Body", "")
    text = f"{title} {body}".lower()
    violations = [
        f"- The phrase {phrase} is missing. Add it." for phrase in rules.required if phrase.lower() not in text
    ]
    violations += [f"- The phrase {phrase} is banned. Cut it." for phrase in rules.forbidden if phrase.lower() in text]
    if len(title) > rules.title_limit or len(body) > rules.body_limit:
        violations.append("- It is too long. Shorten it.")
    return "\n".join(violations) or "Nothing is wrong."


def _format_sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.!')}."


def _shorten_title(text: str, limit: int) -> str:
    text = text.rstrip(".")
    if len(text) > limit:
        subject = re.split(r" (?:is|are|has|have|was|were|will|now|ends|starts|expires|renews) ", text)[0]
        text = text if subject == text else f"{subject}: an update" if len(subject) < limit - 10 else subject
    if len(text) > limit:
        text = re.sub(
            r"( (a|an|the|at|to|of|on|in|for|from|is|and|with|by|now))+$", "", text[: limit + 1].rpartition(" ")[0]
        )
    return text.rstrip(",;:")


def _fit_body(title: str, sentences: list[str], action: str, rules: NotificationRules) -> str:
    """Drop trailing `sentences` until the body fits, and add any required phrase that is then missing."""
    for sentence_count in range(len(sentences), -1, -1):
        text = " ".join([title, *sentences[:sentence_count], action]).lower()
        missing = ", ".join(phrase for phrase in rules.required if phrase.lower() not in text)
        body = " ".join([*sentences[:sentence_count], *([_format_sentence(missing)] if missing else []), action])
        if len(body) <= rules.body_limit:
            break
    return body


def _inject_violation(
    message: SimulatedNotification, rules: NotificationRules, rng: random.Random
) -> SimulatedNotification:
    if rules.required and rng.random() < 0.6:
        phrase = re.compile(re.escape(rng.choice(rules.required)), re.IGNORECASE)
        return SimulatedNotification(*(phrase.sub("it", part) for part in message))
    return SimulatedNotification(
        message.title, f"{message.body} We thought that you would want to hear about this straight away."
    )
