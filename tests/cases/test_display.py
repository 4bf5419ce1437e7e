import json
import re
from html import unescape
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies

from cases.display.item_html import render_brief, render_item, render_notification, render_output
from cases.display.markdown import render_markdown
from cases.display.text_html import MAX_FORMATTED_LENGTH, render_text


def parse_elements(html):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(html)
    return tags


def build_output(text="", title="", body="", error=""):
    return SimpleNamespace(text=text, title=title, body=body, error=error, erased=False)


MARKUP = [
    "<script>alert(1)</script>",
    "**bold** <img src=x onerror=alert(1)>",
    "[press](javascript:alert(1))",
    "![<img src=x onerror=alert(1)>](https://example.com/pixel.png)",
    '[x](https://example.com "a\\" onclick=\\"alert(1)")',
    "| a |\n|--:|\n| <script> |",
    '```"><script>\nalert(1)\n```',
    "user: <script>alert(1)</script>\nassistant: <iframe src=x>",
    '{"a": "</pre><script>alert(1)</script>"}',
    '[{"role": "<script>", "content": "<script>"}]',
]


@pytest.mark.parametrize("text", MARKUP)
def test_renderers_escape_markup(text):
    html = render_text(text) + render_notification(text, text) + render_brief({text: text, "list": [text]})
    for tag, attributes in parse_elements(html):
        assert tag not in {"script", "img", "iframe"}
        assert not [name for name in attributes if name.startswith("on") or name == "style"]
        assert not attributes.get("href", "").startswith("javascript")


def test_render_text_formats_markdown_and_includes_source():
    html = render_text("# Steps\n\n1. Open **Settings**")
    assert "<strong>Settings</strong>" in html
    assert "Open **Settings**" in html
    assert "<h1" not in html


def test_render_text_omits_source_toggle_when_text_is_plain():
    assert render_text("مرحبا") == '<div class="plain" dir="auto">مرحبا</div>'


@pytest.mark.parametrize(
    "text",
    [
        "user: Hello\n\nAssistant: Hi\nNote: still my turn",
        json.dumps([{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]),
    ],
)
def test_render_text_formats_conversation_as_turns(text):
    turns = [attributes["class"] for tag, attributes in parse_elements(render_text(text)) if tag == "li"]
    assert turns == ["turn by-person", "turn by-model"]


def test_render_text_skips_conversation_format_when_text_has_preamble():
    assert "conversation" not in render_text("Here is a script:\nuser: Hello\nassistant: Hi")


def test_render_text_indents_json():
    assert "{\n  &quot;name&quot;: &quot;é&quot;\n}" in render_text('{"name":"\\u00e9"}')


@pytest.mark.parametrize("text", ['["\\ud800"]', "[" * 4_000, "> " * 5_000 + "deep"])
def test_render_text_handles_surrogates_and_deep_nesting(text):
    assert text.replace('"', "&quot;").replace(">", "&gt;").encode() in render_text(text).encode()


def test_render_text_does_not_truncate_long_text():
    assert render_text("**a** " * MAX_FORMATTED_LENGTH).count("**a**") == MAX_FORMATTED_LENGTH


def test_render_output_reports_empty_or_failed_output_without_model_name():
    assert "Empty" in render_output(build_output(" "))
    assert "model-x" not in render_output(build_output(error="model-x timed out"))


def test_render_item_shows_second_output_first_when_swapped():
    case = SimpleNamespace(brief=None, input="Pick one", reference="")
    item = SimpleNamespace(case=case, output=build_output("left"), output_b=build_output("right"))
    unswapped, swapped = render_item(item), render_item(item, swapped=True)
    assert unswapped.index("left") < unswapped.index("right")
    assert swapped.index("Output A") < swapped.index("right") < swapped.index("left")


def get_visible_text(html):
    """Return the text that is displayed while the source switch is off."""
    return unescape(re.sub(r'<label.*?</label>|<div class="source .*|<[^>]*>', "", html, flags=re.S))


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 = 24",
        "2**3**4 and a**2 + b**2",
        "Override __init__ and _private_",
        "def f(*args, **kwargs): return g(*args, **kwargs)",
        "Match **/*.py, **/build/** or *.js and *.ts",
        "*sighs* ~~never~~ run `date`",
        r"Open \\server\*.txt, then solve \(x_1\) \* 2",
        "`Escape` & as &amp; and < as &lt;",
        "Call `handlers`[0](event), or see [docs](https://example.com/a_b 'title') ![alt](pixel.png)",
        "`Sources`\n\n[1]: https://example.com",
        "1. first\n1. first again\n7) seventh\n007. agent",
        "- removed\n+ added\n\n> 5 is *true*\n\n>>> 1 + 1",
        "# of items: 3 ##",
        "`Total`\n---\n===",
        "```python title=a\nx = 1\n```",
        "| a | b |\n|---|---|\n| 1 | 2 | excess |",
        "| a |\n|---|\n| x \\| y |",
        "- " * 60 + "nested",
        '{"price": 1.10, "large": 1e400, "id": 0.12345678901234567890, "empty": [], "zero": -0}',
        '{"a": 1, "a": 2}',
        '[{"role": "user", "content": "first", "content": "second"}]',
    ],
)
def test_render_text_keeps_every_character(text):
    assert "".join(get_visible_text(render_text(text)).split()) == "".join(text.split())


@settings(max_examples=400)
@given(strategies.lists(strategies.sampled_from([*"*_`~#-+>\\[]()!&;=a1. \n", "```", "\n- ", "1. ", "    "])))
def test_render_text_removes_only_bold_delimiters(fragments):
    text = "a\n" + "".join(fragments)
    html = render_text(text)
    visible = get_visible_text(re.sub("</?strong>", "**", html))
    assert "".join(visible.split()) == "".join(text.split())


def test_render_text_keeps_indentation_of_unfenced_code():
    text = "def f(*args):\n    x = 1\n\n    # comment\n    return x"
    lines = get_visible_text(render_text(text)).splitlines()
    assert lines == text.splitlines()


@pytest.mark.parametrize(
    "text",
    ["steps:\n  - build\n  - test\ntimeout: 5", "total = (\n\n    - 5\n)", "1. Run:\n\n       if x:\n           y()"],
)
def test_render_text_is_plain_when_indentation_is_significant(text):
    assert render_text(text) == f'<div class="plain" dir="auto">{text}</div>'


@pytest.mark.parametrize(
    "text", ["**✅ Done**", "It is—**really**—fast", "这是**重点**内容", "1. **Title**\nText\n   - a\n\n   More"]
)
def test_render_text_formats_bold_phrase(text):
    assert "<strong>" in render_text(text)


def test_render_markdown_formats_unambiguous_syntax():
    text = "## Plan\n\n1. **Cost:** see (https://example.com/a).\n   - *one* `x`\n\n```\ny\n```\n\n|a|\n|-|\n|1|"
    tags = {tag for tag, _ in parse_elements(render_markdown(text))}
    assert tags >= {"ol", "ul", "strong", "em", "a", "code", "pre", "table"}


def test_render_brief_keeps_underscores_in_keys():
    assert "__init__" in render_brief({"__init__": "x"})
