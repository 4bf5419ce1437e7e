"""Template tags and filters for a run's soft scores."""

from typing import Any

from django import template

from calibration.estimates import text_report as text
from calibration.estimates.page_cost import build_estimates_context
from calibration.estimates.schemas import EstimateBasis
from cases.models import Run
from prompts.generation.word_diffs import DiffSpan

DIFF_CONTEXT_LENGTH = 120

register = template.Library()
register.filter(text.describe_evidence)
register.filter(text.describe_missing_scores)
register.filter(text.describe_attempts)


@register.filter
def describe_basis(basis: EstimateBasis) -> str:
    return text.BASIS_DESCRIPTIONS[basis]


@register.filter
def abridge_diff(diff: list[DiffSpan]) -> list[DiffSpan]:
    """Truncate the middle of long unchanged spans, so that the changes are visible without scrolling."""

    def shorten_text(text: str) -> str:
        if len(text) <= 3 * DIFF_CONTEXT_LENGTH:
            return text
        return f"{text[:DIFF_CONTEXT_LENGTH]}…\n\n…{text[-DIFF_CONTEXT_LENGTH:]}"

    return [DiffSpan(kind="same", text=shorten_text(span["text"])) if span["kind"] == "same" else span for span in diff]


@register.filter
def percent(share: float) -> str:
    return f"{round(share * 100, 1):g}%"


@register.inclusion_tag("estimates/section.html", takes_context=True)
def soft_scores(context: template.Context, run: Run) -> dict[str, Any]:
    """Render the soft score section of the run page. A large run loads it in a separate request."""
    return build_estimates_context(run, defer_if_slow=True) | {"project": context["project"], "can": context["can"]}
