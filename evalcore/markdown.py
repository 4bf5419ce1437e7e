"""Markdown for pull-request comments and job summaries, with user text escaped."""

import re
from collections.abc import Iterable, Sequence

# An underscore inside a word is not markup, and is common in ids.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub links mentions, references and URLs after it parses the Markdown, so a backslash does not stop it.
_AUTOLINK_TRIGGER = re.compile(r"@|#(?=\w)|:(?=//)|\bwww(?=\.)|\bgh(?=-\d)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


def escape_markdown(text: str, limit: int = 300) -> str:
    """Return `text` as one line without markup, mentions or links. The result is unsafe at the start of a line."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    if len(line) > limit:
        line = line[: limit - 1] + "…"
    line = _AUTOLINK_TRIGGER.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", line)
    return _MARKUP.sub(r"\\\g<0>", line).translate(_ENTITIES)


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format a table from cells that are already escaped."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def format_details_block(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
