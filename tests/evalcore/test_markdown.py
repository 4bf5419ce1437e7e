import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evalcore.markdown import escape_markdown, format_markdown_table

PIECES = [*"\\`*_[]()<>&|~!#@:$-\n a1", "</details>", "<!--", "&#64;", "http://x", "www.", "```"]


def parse_inline_tokens(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [token.children for token in tokens if token.type == "inline"]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_escape_markdown_round_trips_text_in_a_table_cell(text):
    *_, cell, neighbour = parse_inline_tokens(format_markdown_table(["a", "b"], [[escape_markdown(text), "next"]]))

    assert {part.type for part in cell} <= {"text"}
    assert "".join(part.content for part in cell).replace("\u200b", "") == " ".join(text.split())
    assert neighbour[0].content == "next"


@pytest.mark.parametrize("text", ["@team", "@\u200d\x00org/team", "#12", "GH-12", "https://x.test", "www.x.test"])
def test_escape_markdown_disables_github_autolinks(text):
    assert not re.search(r"@\w|#\d|GH-\d|://|www\.", escape_markdown(text))


def test_escape_markdown_preserves_ids_and_truncates_long_text():
    assert escape_markdown("push-001 max_title_chars") == "push-001 max_title_chars"
    assert escape_markdown("x" * 50, limit=10) == "x" * 9 + "…"
