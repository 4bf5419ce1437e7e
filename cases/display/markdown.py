"""Render model-written Markdown as HTML that runs no script, loads no resource and loses no character.

Markdown syntax cannot be distinguished from content (`2*3*4`, `__init__`, `- 5`), so it stays visible. The two
exceptions are table syntax and the `**` around a phrase.
"""

import re
from collections.abc import Iterator
from functools import cache
from html import unescape

from django.utils.html import escape
from django.utils.safestring import SafeString
lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token

# An allowlist: the other rules drop or rewrite characters (escapes, entities, link destinations, `>`, `---`).
_RULES = ["heading", "list", "fence", "table", "backticks", "emphasis"]
# These blocks get `dir="auto"`, so that a text can mix writing directions.
_BLOCKS = {"paragraph_open", "heading_open", "bullet_list_open", "ordered_list_open"}
_URL = re.compile(r"""(https?://[^\s<>()\[\]"']*[\w/])""")
_TAG = re.compile(r"<[^>]*>")
_IGNORED_IN_COMPARISON = re.compile(r"[\s*|]+")
_EMOJI = "\u2600-\u27bf\ufe0f\U0001f300-\U0001faff"
# Dashes, and scripts that are written without spaces, delimit a phrase as whitespace does.
_BOUNDARY = "[\\s—–\u3000-\u30ff\u4e00-\u9fff\uff01-\uff1f]"
_PHRASE = re.compile(rf"""["“'(]?[$€£]?[\w{_EMOJI}](?:.*[\w.:!?%)"”'。：！？{_EMOJI}])?""", re.S)
_PHRASE_PREFIX = re.compile(rf"""(?:^|{_BOUNDARY})["“'(]?\Z""")
_PHRASE_SUFFIX = re.compile(rf"""[.,:;!?)"”']{{0,3}}(?:{_BOUNDARY}|\Z)""")
_CODE_INDENT = 4


def render_markdown(text: str) -> SafeString | None:
    """Return None if formatting would lose characters of `text`, such as a table row's excess cells."""
    parser = _get_parser()
    lines = re.split(r"\r\n?|\n", text)
    tokens = parser.parse(text)
    if _has_significant_indentation(tokens, lines):
        return None
    delimiter_rows = {token.map[0] + 1 for token in tokens if token.type == "table_open" and token.map}
    html = parser.renderer.render(list(_convert_blocks(tokens, lines)), parser.options, {})
    expected = "".join(line for index, line in enumerate(lines) if index not in delimiter_rows)
    displayed = unescape(_TAG.sub("", html))
    is_lossless = _IGNORED_IN_COMPARISON.sub("", displayed) == _IGNORED_IN_COMPARISON.sub("", expected)
    return SafeString(html) if is_lossless else None


def _has_significant_indentation(tokens: list[Token], lines: list[str]) -> bool:
    """Return True if formatting would misrepresent the indentation of `lines`, as in unfenced code or YAML."""
    indents = [len(line) - len(line.lstrip()) for line in map(str.expandtabs, lines)]
    marker_indent = 0
    for token in tokens:
        if not token.map:
            continue
        start, end = token.map
        if token.level == 0 and token.type != "paragraph_open" and indents[start] >= _CODE_INDENT:
            return True
        if token.type == "list_item_open":
            marker_indent = indents[start]
        if token.type == "paragraph_open" and token.level > 0:
            is_dedented = min(indents[start:end]) < min(indents[start], marker_indent)
            if is_dedented or indents[start] >= marker_indent + len("- ") + _CODE_INDENT:
                return True
    return False


@cache
def _get_parser() -> MarkdownIt:
    return MarkdownIt("zero").enable(_RULES)


def _convert_blocks(tokens: list[Token], lines: list[str]) -> Iterator[Token]:
    """Yield `tokens` with the markers and indentation that the parser removed from `lines`."""
    prefix = ""
    for token in tokens:
        _adapt_block(token)
        if token.type == "inline":
            html = prefix + "".join(_render_inline(token.children or []))
            yield token.copy(children=[_copy_as_html(token, html)])
            prefix = ""
        elif token.type == "fence":
            yield _copy_as_html(token, _render_fence(token, lines))
        else:
            yield token
        if token.type == "list_item_open":
            yield _copy_as_html(token, _render_marker(token.info + token.markup) + "<div>")
        if token.type in ("paragraph_open", "heading_open") and token.level == 0 and token.map:
            prefix = lines[token.map[0]].removesuffix(lines[token.map[0]].lstrip())
        if token.type == "heading_open":
            prefix += _render_marker(token.markup) + " "


def _adapt_block(token: Token) -> None:
    token.hidden = False  # paragraphs in tight lists need an element, to preserve whitespace
    if token.type in _BLOCKS:
        token.attrSet("dir", "auto")
    if token.type == "heading_open":
        token.attrSet("class", f"heading {token.tag}")
    if token.type.startswith("heading_"):
        token.tag = "p"  # keeps an output's headings out of the page outline
    if token.type == "list_item_close":
        token.type, token.content = "html_inline", "</div></li>"
    if style := token.attrs.pop("style", None):
        # The content security policy forbids the inline style that aligns a table's column.
        token.attrSet("class", str(style).replace("text-align:", "to-"))
    if token.type == "table_open":
        token.attrSet("tabindex", "0")  # a wide table scrolls, by keyboard too


def _copy_as_html(token: Token, html: str) -> Token:
    return token.copy(type="html_inline", content=html)


def _render_marker(marker: str) -> str:
    return f'<span class="marker">{escape(marker)}</span>'


def _render_fence(token: Token, lines: list[str]) -> str:
    start, end = token.map or (0, 0)
    is_closed = end - start > len(token.content.removesuffix("\n").split("\n") if token.content else []) + 1
    opening = _render_marker(token.markup + token.info)
    closing = _render_marker(lines[end - 1].strip()) if is_closed else ""
    return f"<pre><code>{opening}\n{escape(token.content)}{closing}</code></pre>"


def _render_inline(tokens: list[Token]) -> Iterator[str]:
    closing_html = []
    for index, token in enumerate(tokens):
        if token.type == "code_inline":
            marker = _render_marker(token.markup)
            yield f"<code>{marker}{escape(token.content)}{marker}</code>"
        elif token.nesting == 1:
            opening, closing = _render_emphasis(tokens, index)
            closing_html.append(closing)
            yield opening
        elif token.nesting == -1:
            yield closing_html.pop()
        else:
            yield from _render_urls(token.content)


def _render_emphasis(tokens: list[Token], start: int) -> tuple[str, str]:
    """Return the opening and closing HTML of the emphasis that opens at `tokens[start]`."""
    opening = tokens[start]
    end = next(index for index in range(start + 1, len(tokens)) if tokens[index].level == opening.level)
    is_phrase = (
        opening.markup.startswith("*")
        and _PHRASE.fullmatch(_join_source(tokens[start + 1 : end]))
        and _PHRASE_PREFIX.search(_join_source(tokens[max(start - 2, 0) : start])[-3:])
        and _PHRASE_SUFFIX.match(_join_source(tokens[end + 1 : end + 3]))
    )
    if not is_phrase:
        return opening.markup, opening.markup
    marker = "" if opening.markup == "**" else _render_marker(opening.markup)
    return f"<{opening.tag}>{marker}", f"{marker}</{opening.tag}>"


def _join_source(tokens: list[Token]) -> str:
    return "".join(token.content or token.markup for token in tokens)


def _render_urls(text: str) -> Iterator[str]:
    for index, part in enumerate(map(escape, _URL.split(text))):
        link = f'<a href="{part}" target="_blank" rel="noopener noreferrer nofollow">{part}</a>'
        yield link if index % 2 else part
