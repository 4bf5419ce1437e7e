"""Filter a run's outputs by hard result or judge score."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404
from pydantic import Field, FiniteFloat

from calibration.blinding import find_hidden_items
from cases.holdout import build_viewable_filter
from cases.models import Output, Run
from evalcore.errors import InputError, Problem
from evalcore.formats.score_sheets.rows import NOT_APPLICABLE, SCORED
from evalcore.rubric_spec import CriterionSpec
from evalcore.schema import Id, InputSchema
from judging.models import JudgeVersion, Judgment
from labeling.adjudication.disputes import select_disputed_items
from labeling.selectors import get_open_queue_items
from projects.access import Access
from rubrics.models import Criterion

PASSED_BY_RESULT = {"passed": True, "failed": False, "unchecked": None}


class OutputFilter(InputSchema):
    result: Literal["passed", "failed", "unchecked"] | None = None
    check: str | None = Field(None, description="Only outputs that failed this check.")
    category: str | None = None
    system: str | None = None
    version_id: Id | None = Field(None, description="With `criterion_id`: show this judge version's scores.")
    criterion_id: Id | None = None
    score: FiniteFloat | Literal["error"] | None = Field(None, description="Only outputs with this score.")
    reveal: bool = Field(False, description="Show scores of items that the caller has yet to label or rule on.")


def filter_outputs(access: Access, run: Run, output_filter: OutputFilter) -> QuerySet[Output]:
    outputs = run.outputs.select_related("case", "item", "item_as_b").order_by("id")
    if run.holdout_cases:
        outputs = outputs.filter(build_viewable_filter(access))
    if output_filter.result:
        outputs = outputs.filter(passed=PASSED_BY_RESULT[output_filter.result])
    if output_filter.check:
        outputs = outputs.filter(failed_checks__contains=f" {output_filter.check} ")
    if output_filter.category is not None:
        outputs = outputs.filter(case__category=output_filter.category)
    if output_filter.system is not None:
        outputs = outputs.filter(system=output_filter.system)
    if output_filter.score is not None:
        outputs = outputs.filter(_build_score_condition(access, run, output_filter))
    return outputs


def _select_judgments(access: Access, output_filter: OutputFilter) -> tuple[QuerySet[Judgment], Criterion]:
    if output_filter.version_id is None or output_filter.criterion_id is None:
        raise InputError(Problem("needs version_id and criterion_id", field="score"))
    version = get_object_or_404(JudgeVersion, pk=output_filter.version_id, judge__project=access.project)
    criterion = get_object_or_404(access.project.criteria, pk=output_filter.criterion_id)
    return Judgment.objects.filter(version=version, criterion=criterion), criterion


def get_judge_versions(run: Run) -> list[JudgeVersion]:
    versions = JudgeVersion.objects.filter(pk__in=run.judgment_sets.values("version"))
    return list(versions.select_related("judge", "rubric_version").order_by("id"))


def _build_score_condition(access: Access, run: Run, output_filter: OutputFilter) -> Q:
    judgments, criterion = _select_judgments(access, output_filter)
    if isinstance(output_filter.score, float):
        judgments = judgments.filter(_build_nearest_level_condition(output_filter.score, criterion.spec))
    else:
        judgments = judgments.exclude(state__in=[SCORED, NOT_APPLICABLE])
    # A run's item ids are contiguous, so the range avoids scanning other runs' judgments.
    ids = run.items.order_by("id").values_list("id", flat=True)
    items = judgments.filter(item__gte=ids.first() or 0, item__lte=ids.last() or 0).values("item__output_id")
    condition = Q(pk__in=items)
    # Matching the filter would reveal the score of an item that the user has yet to label.
    if output_filter.reveal:
        return condition
    disputed = select_disputed_items(access, Q(item__run=run))
    return condition & ~Q(item__in=get_open_queue_items(access.user).values("item_id")) & ~Q(item__in=disputed)


def _build_nearest_level_condition(score: float, criterion: CriterionSpec) -> Q:
    """Match scores whose nearest level is `score`, rounding halves up."""
    below = max((point for point in criterion.points if point < score), default=score - 1)
    above = min((point for point in criterion.points if point > score), default=score + 1)
    return Q(score__gte=(below + score) / 2, score__lt=(score + above) / 2)


def get_item_id(output: Output) -> int | None:
    item = getattr(output, "item_as_b" if output.side == "b" else "item", None)
    return item.id if item else None


def get_judge_scores(
    access: Access, outputs: Sequence[Output], output_filter: OutputFilter
) -> dict[int, list[str] | None]:
    """Map each item id to the selected judge's level or error state per repeat, or to None if hidden."""
    if output_filter.version_id is None and output_filter.criterion_id is None:
        return {}
    judgments, criterion = _select_judgments(access, output_filter)
    item_ids = set(filter(None, map(get_item_id, outputs)))
    rows = judgments.filter(item_id__in=item_ids).order_by("sample", "order")
    levels_by_item, scored_ids = defaultdict(list), set()
    for item_id, state, score in rows.values_list("item_id", "state", "score"):
        levels_by_item[item_id].append(state if score is None else criterion.spec.get_level_name(score))
        if state in (SCORED, NOT_APPLICABLE):
            scored_ids.add(item_id)
    hidden = find_hidden_items(
        access, levels_by_item, output_filter.reveal, error_ids=levels_by_item.keys() - scored_ids
    )
    return {item_id: None if item_id in hidden else names for item_id, names in levels_by_item.items()}
