"""Render a case, an output or an item as HTML. The styles are in `cases/display.css`."""

from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from cases.display.text_html import render_empty_state, render_json, render_plain_text, render_text
lazy from cases.models import Case, Item, Output

_SECTION_HTML = '<div class="part {}"><div class="part-name">{}</div>{}</div>'


def render_item(item: Item, swapped: bool = False) -> SafeString:
    """Render the case and its one or two outputs. With `swapped`, `output_b` comes first, labelled A."""
    if item.output_b is None:
        outputs = format_html(_SECTION_HTML, "output", "Output", render_output(item.output))
    else:
        first, second = (item.output_b, item.output) if swapped else (item.output, item.output_b)
        sides = [("output", "Output A", render_output(first)), ("output", "Output B", render_output(second))]
        outputs = format_html('<div class="pair">{}</div>', format_html_join("", _SECTION_HTML, sides))
    return format_html('<div class="shown">{}{}</div>', render_case(item.case), outputs)


def render_case(case: Case) -> SafeString:
    parts = [
        ("Brief", case.brief and render_brief(case.brief)),
        ("Input", case.input and render_text(case.input)),
        ("Reference", case.reference and render_text(case.reference)),
    ]
    return format_html_join("", _SECTION_HTML, ((name.lower(), name, html) for name, html in parts if html))


def render_output(output: Output) -> SafeString:
    if output.erased:
        return render_empty_state("The text has been erased")
    if output.error:
        return render_empty_state("No output was generated")  # the error message may name the model
    if output.title or output.body:
        return render_notification(output.title or "", output.body or "")
    return render_text(output.text or "")


def render_notification(title: str, body: str) -> SafeString:
    """Render `title` and `body` as plain text, because a phone does not format Markdown."""
    return format_html(
        '<div class="notification" dir="auto"><div class="title">{}</div>{}</div>',
        render_plain_text(title) if title.strip() else render_empty_state("No title"),
        render_plain_text(body) if body.strip() else render_empty_state("No body"),
    )


def render_brief(brief: dict[str, Any]) -> SafeString:
    rows = ((name, _render_brief_value(value)) for name, value in brief.items())
    entries = format_html_join("", '<dt dir="auto">{}</dt><dd>{}</dd>', rows)
    return format_html('<dl class="facts-list">{}</dl>', entries)


def _render_brief_value(value: Any) -> SafeString:
    if isinstance(value, str):
        return render_plain_text(value)
    if isinstance(value, list) and value and all(isinstance(entry, str) for entry in value):
        return format_html('<ul dir="auto">{}</ul>', format_html_join("", "<li>{}</li>", zip(value)))
    return render_json(value)
