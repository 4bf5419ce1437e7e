"""Built-in template filters for states, costs and interval estimates."""

from collections.abc import Mapping
from typing import Any

from django import template
from django.utils.html import format_html

from evalcore.formatting import format_usd
from evalcore.stats.interval import IntervalEstimate

register = template.Library()

# Any other state is shown in grey.
_STATES_BY_CSS_CLASS = {
    "good": ["pass", "done", "trusted", "approved", "accepted", "added", "better", "corrected", "labels_only"],
    "bad": ["fail", "failed", "stopped", "not_trusted", "rejected", "removed", "worse"],
    "warn": ["inconclusive", "cancelled", "not_enough_evidence", "changed", "not_yet_known", "borrowed", "raw"],
}


@register.filter
def badge(state: str, label: str = "") -> str:
    """Render `state` as a coloured badge: `{{ gate.outcome|badge }}`, or `{{ basis|badge:"judge only" }}`."""
    css_class = next((f" {name}" for name, states in _STATES_BY_CSS_CLASS.items() if state in states), "")
    return format_html('<span class="badge{}">{}</span>', css_class, label or str(state).replace("_", " "))


@register.filter
def simulated(is_simulated: object) -> str:
    """`{{ run.name }}{{ run.simulated|simulated }}`"""
    return format_html(" {}", badge("simulated")) if is_simulated else ""


@register.filter("dollars")
def cost(usd: float | str | None) -> str:
    """Format `usd`. Templates pass "" for an undefined variable."""
    return format_usd(None if isinstance(usd, str) else usd)


@register.filter
def figure(estimate: IntervalEstimate | Mapping[str, Any], style: str = ".2f") -> str:
    """Render an estimate with its interval and denominator: `{{ kappa|figure }}`, `{{ rate|figure:".0%" }}`."""
    estimate = estimate if isinstance(estimate, IntervalEstimate) else IntervalEstimate(**estimate)
    if estimate.value is None:
        return format_html('<span class="figure muted">{}</span>', estimate.reason)
    value, low, high = (format(number, style) for number in (estimate.value, estimate.low, estimate.high))
    template_text = '<span class="figure"><b>{}</b> <small>{} to {}, n={}</small></span>'
    return format_html(template_text, value, low, high, f"{estimate.n:,}")
