"""Render a text as JSON, a conversation or Markdown, as detected, with a toggle that shows its source."""

import json
import re
from typing import Any, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString

from cases.display.markdown import render_markdown

_SPEAKER = re.compile(r"^(user|human|customer|assistant|ai|agent|system|tool):[ \t]*", re.I | re.M)
_HUMAN_SPEAKERS = {"user", "human", "customer"}

# Text over these limits is rendered in full as plain text, which bounds the rendering time.
MAX_FORMATTED_LENGTH = 50_000
MAX_MARKUP_CHARS = 5_000

_MARKDOWN = re.compile(r"[*`|]|~~~|[(<]https?:|^ {0,3}(?:#{1,6} |[-+] |\d+[.)] )", re.M)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\[\s*\]|\{\s*\}|[\[\]{},:]|[^\s\[\]{},:]+')
_SOURCE_TOGGLE_HTML = (
    '<div class="switchable"><label class="source-switch"><input type="checkbox"> Source</label>'
    '<div class="formatted">{}</div><div class="source plain" dir="auto">{}</div></div>'
)


class ConversationTurn(NamedTuple):
    speaker: str
    text: str

    @property
    def is_human(self) -> bool:
        return self.speaker.lower() in _HUMAN_SPEAKERS


def parse_json_container(text: str) -> dict[str, Any] | list[Any] | None:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text, object_pairs_hook=_build_object)
    except ValueError, RecursionError:
        return None


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("A duplicate key would drop one of its values.")
    return result


def parse_transcript(text: str) -> list[ConversationTurn]:
    """Return the turns of a transcript whose lines start with a speaker, such as `user:`."""
    preamble, *parts = _SPEAKER.split(text.strip())
    if preamble or len(parts) < 4:
        return []
    return list(map(ConversationTurn, parts[::2], map(str.strip, parts[1::2]), strict=True))


def parse_messages(value: Any) -> list[ConversationTurn]:
    """Return the turns of a chat message list, or [] if a message has other keys, such as tool calls."""
    if isinstance(value, dict) and value.keys() == {"messages"}:
        value = value["messages"]
    if isinstance(value, list) and all(map(_is_message, value)):
        return [ConversationTurn(message["role"], message["content"]) for message in value]
    return []


def _is_message(value: Any) -> bool:
    has_message_keys = isinstance(value, dict) and value.keys() == {"role", "content"}
    return has_message_keys and all(isinstance(part, str) for part in value.values())


def render_text(text: str) -> SafeString:
    if not text.strip():
        return render_empty_state("Empty")
    formatted = _render_formatted(text) if _is_within_limits(text) else None
    return format_html(_SOURCE_TOGGLE_HTML, formatted, text) if formatted else render_plain_text(text)


def render_plain_text(text: str) -> SafeString:
    return format_html('<div class="plain" dir="auto">{}</div>', text)


def render_empty_state(message: str) -> SafeString:
    return format_html('<p class="absent">{}</p>', message)


def render_json(value: Any) -> SafeString:
    indented = json.dumps(value, indent=2, ensure_ascii=False)
    if len(indented) > 10 * MAX_FORMATTED_LENGTH:  # deep nesting multiplies the size
        indented = json.dumps(value, ensure_ascii=False)
    return format_html('<pre class="json" dir="ltr">{}</pre>', _escape_surrogates(indented))


def _is_within_limits(text: str) -> bool:
    return len(text) <= MAX_FORMATTED_LENGTH and sum(map(text.count, "[*_|\n")) <= MAX_MARKUP_CHARS


def _render_formatted(text: str) -> SafeString | None:
    value = parse_json_container(text)
    if turns := parse_messages(value) or parse_transcript(text):
        return _render_conversation(turns)
    return _render_if_markdown(text) if value is None else _render_json_source(text)


def _render_json_source(text: str) -> SafeString | None:
    """Indent the tokens of `text`. Serializing the parsed value would rewrite numbers, such as 1.10 to 1.1."""
    parts, depth, length = [], 0, 0
    for token in _JSON_TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token in ("[", "{", ","):
            part = f"{token}\n{'  ' * depth}"
        elif token in ("]", "}"):
            part = f"\n{'  ' * depth}{token}"
        elif token.startswith('"'):
            part = json.dumps(json.loads(token), ensure_ascii=False)
        else:
            part = ": " if token == ":" else token
        parts.append(part)
        if (length := length + len(part)) > 10 * MAX_FORMATTED_LENGTH:
            return None
    return format_html('<pre class="json" dir="ltr">{}</pre>', _escape_surrogates("".join(parts)))


def _render_if_markdown(text: str) -> SafeString | None:
    html = render_markdown(text) if _MARKDOWN.search(text) else None
    return format_html('<div class="markdown">{}</div>', html) if html else None


def _render_conversation(turns: list[ConversationTurn]) -> SafeString:
    return format_html('<ol class="conversation">{}</ol>', SafeString("".join(map(_render_turn, turns))))


def _render_turn(turn: ConversationTurn) -> SafeString:
    speaker, content = _escape_surrogates(turn.speaker), _escape_surrogates(turn.text)
    css_class = "by-person" if turn.is_human else "by-model"
    html = _render_if_markdown(content) or render_plain_text(content)
    return format_html('<li class="turn {}"><span class="speaker">{}</span>{}</li>', css_class, speaker, html)


def _escape_surrogates(text: str) -> str:
    """Escape lone surrogates, which JSON can represent and UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()
