"""`{{ system|variant_name:source }}` shows a system under its variant's name."""

from django import template

from prompts.generation.selectors import MatrixSource

register = template.Library()


@register.filter("variant_name")
def get_variant_name(system: str, source: MatrixSource) -> str:
    return source.get_display_name(system)
