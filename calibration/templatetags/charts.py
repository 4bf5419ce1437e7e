"""Template tags for small inline SVG charts, which use the page's CSS colours and container width."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from django import template
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from evalcore.stats.interval import IntervalEstimate

register = template.Library()

_WHISKER = (
    '<g stroke="var(--accent)" stroke-width="2">'
    '<line x1="{0}" x2="{1}" y1="10" y2="10"/><line x1="{0}" x2="{0}" y1="5" y2="15"/></g>'
)


def _scale_to_percent(value: float | None, low: float, high: float, inset: float = 3) -> str:
    """Map `value` from [`low`, `high`] to a percentage, with `inset` percent of padding at each end."""
    share = min(max(((value or 0) - low) / (high - low), 0), 1)
    return f"{inset + share * (100 - 2 * inset):.1f}%"


@register.simple_tag
def interval_bar(
    estimate: IntervalEstimate | Mapping[str, Any],
    low: float = 0,
    high: float = 1,
    mark: float | None = None,
    bound: float | None = None,
) -> str:
    """Draw an interval on an axis from `low` to `high`, with a line at `mark` and a whisker down to `bound`."""
    estimate = estimate if isinstance(estimate, IntervalEstimate) else IntervalEstimate(**estimate)
    if estimate.value is None:
        return ""
    values = (estimate.low, estimate.value, estimate.high, mark, bound)
    start, value, end, line, tip = (_scale_to_percent(x, low, high) for x in values)
    return format_html(
        '<svg width="100%" height="20" aria-hidden="true">'
        '<line x1="3%" x2="97%" y1="10" y2="10" stroke="var(--line)" stroke-width="2"/>'
        '<line x1="{}" x2="{}" y1="10" y2="10" stroke="var(--accent)" stroke-opacity=".45" stroke-width="8"/>'
        '{}{}<circle cx="{}" cy="10" r="4.5" fill="var(--accent)"/></svg>',
        start,
        end,
        "" if mark is None else format_html('<line x1="{0}" x2="{0}" y2="20" stroke="var(--ink)"/>', line),
        "" if bound is None else format_html(_WHISKER, tip, start),
        value,
    )


@register.simple_tag
def axis(*ticks: float) -> str:
    """Draw tick labels for interval bars. The first and last of `ticks` are the axis limits."""
    labels = ((_scale_to_percent(tick, ticks[0], ticks[-1]), f"{tick:g}") for tick in ticks)
    return format_html(
        '<svg width="100%" height="16" aria-hidden="true" font-size="12" fill="var(--muted)" '
        'text-anchor="middle">{}</svg>',
        format_html_join("", '<text x="{}" y="12">{}</text>', labels),
    )


@register.simple_tag
def share_bar(share: float, colour: str = "accent") -> str:
    return format_html(
        '<svg width="100%" height="10" aria-hidden="true"><rect width="{}" height="10" rx="2" fill="var(--{})"/></svg>',
        _scale_to_percent(share, 0, 1, inset=0),
        colour,
    )


class ChartPoint(NamedTuple):
    label: str
    figure: IntervalEstimate
    is_alarm: bool = False
    url: str = ""


@register.inclusion_tag("agreement/line_chart.html")
def line_chart(points: Sequence[ChartPoint], title: str, mark: float | None = None, style: str = "g") -> dict[str, Any]:
    """Plot `points`, whose values must not exceed 1, with a dashed line at `mark`."""
    points = [point for point in points if point.figure.value is not None]
    floor = min([0, *(point.figure.low or 0 for point in points)])

    def scale_y(value: float | None) -> str:
        return f"{170 - 160 * ((value or 0) - floor) / (1 - floor):.1f}"

    label_interval = len(points) // 4 + 1
    dots = [
        {
            "point": point,
            "x": _scale_to_percent(index, 0, max(len(points) - 1, 1), inset=18),
            "y": scale_y(point.figure.value),
            "low": scale_y(point.figure.low),
            "high": scale_y(point.figure.high),
            "labelled": not index % label_interval,
        }
        for index, point in enumerate(points)
    ]
    gridlines = [
        {"y": scale_y(value), "label": format(value, style), "mark": value == mark} for value in (0, mark or 0.5, 1)
    ]
    return {"title": title, "dots": dots, "segments": list(pairwise(dots)), "gridlines": gridlines}


@register.filter
def trend_points(line: Sequence[tuple[Any, Any]], slug: str) -> list[ChartPoint]:
    """Convert one series of a pass-rate trend to chart points."""
    return [
        ChartPoint(entry.name, group.pass_rate, url=reverse("matrix", args=[slug, entry.run_id]))
        for entry, group in line
    ]
