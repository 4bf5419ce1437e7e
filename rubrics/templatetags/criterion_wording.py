"""`{% load criterion_wording %}`: tell apart criteria that share a key."""

from collections import Counter
from typing import Any

from django import template

from projects.models import Project
from rubrics.models import RubricVersion

register = template.Library()


@register.simple_tag(takes_context=True, name="wording_suffix")
def render_wording_suffix(context: template.Context, criterion_id: int) -> str:
    """Return a suffix such as " (old wording, quality v1)", or "" if the criterion's key is unique."""
    cache: Any = context.render_context.dicts[0]  # shared by all includes of one page
    if "wording_suffixes" not in cache:
        cache["wording_suffixes"] = build_wording_suffixes(context["project"])
    return cache["wording_suffixes"].get(criterion_id, "")


def build_wording_suffixes(project: Project) -> dict[int, str]:
    keys = {pk: key.casefold() for pk, key in project.criteria.values_list("pk", "key")}
    key_counts = Counter(keys.values())
    ambiguous_ids = [pk for pk, key in keys.items() if key_counts[key] > 1]
    rows = RubricVersion.objects.filter(members__in=ambiguous_ids).values_list(
        "members", "pk", "rubric__current", "rubric__name", "number"
    )
    # For each criterion the last row wins: a current rubric version, or else the newest.
    return {
        criterion_id: f" ({'current' if pk == current_id else 'old'} wording, {name} v{number})"
        for criterion_id, pk, current_id, name, number in sorted(rows, key=lambda row: (row[1] == row[2], row[1]))
    }
