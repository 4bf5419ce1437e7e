from django import template

from evalcore.rubric_spec import CriterionSpec
from labeling.levels import build_level_choices
from labeling.raters import get_default_rater_count

register = template.Library()
register.filter("choices", build_level_choices)
register.filter("default_rater_count", get_default_rater_count)


@register.filter
def has_descriptions(criterion: CriterionSpec) -> bool:
    return any(level.description for level in criterion.levels)
