"""Tags that render items. The page must link `cases/display.css`."""

from django import template

from cases.display.item_html import render_case, render_item, render_output
from cases.display.text_html import render_text

register = template.Library()
register.simple_tag(render_item, name="show_item")
register.simple_tag(render_case, name="show_case")
register.simple_tag(render_output, name="show_output")
register.simple_tag(render_text, name="show_text")
