"""Select judgments, and hide those on items that the user has yet to label."""

from collections.abc import Sequence

from django.db.models import Exists, F, OuterRef, QuerySet
from pydantic import Field

from calibration.blinding import find_hidden_items
from cases.holdout import build_viewable_filter, require_viewable
from cases.models import Item
from evalcore.formats.score_sheets.rows import NOT_APPLICABLE, SCORED
from evalcore.schema import ResponseSchema
from judging.models import Judgment
from model_calls.jobs.schemas import CallDetail
from model_calls.jobs.selectors import describe_call
from projects.access import Access
from projects.models import Project

_HIDDEN_FIELD_VALUES = {"hidden": True, "score": None, "level": None, "reason": "", "error": ""}


class JudgmentResponse(ResponseSchema):
    id: int
    version_id: int
    item_id: int
    output_id: str
    criterion: str
    sample: int
    order: str
    state: str = Field(description="`scored`, `not_applicable`, or the cause of a judge error.")
    hidden: bool = Field(description="True if you have yet to label or rule on the item, and did not pass `reveal`.")
    score: float | None
    level: str | None
    reason: str
    error: str


class JudgmentDetail(JudgmentResponse):
    call: CallDetail | None = Field(description="Null for an imported score, a panel's or a hidden one.")


def select_project_judgments(project: Project) -> QuerySet[Judgment]:
    judgments = Judgment.objects.filter(version__judge__project=project, item__run__published=True)
    return judgments.select_related("item", "criterion")


def select_visible_judgments(
    access: Access, run_id: int | None, version_id: int | None, item_id: int | None
) -> QuerySet[Judgment]:
    """Avoid joins, so that the database scans in item order and stops when a page is full."""
    items = Item.objects.filter_by_project(access.project).filter(build_viewable_filter(access), pk=OuterRef("item_id"))
    rows = Judgment.objects.prefetch_related("item", "criterion")
    if run_id:
        item_ids = Item.objects.filter(run_id=run_id).order_by("pk").values_list("pk", flat=True)
        items = items.filter(run_id=run_id)
        rows = rows.filter(item_id__gte=item_ids.first() or 0, item_id__lte=item_ids.last() or 0)
    if version_id:
        rows = rows.alias(unindexed=F("version_id") + 0).filter(unindexed=version_id)
    return rows.filter(Exists(items), **({"item_id": item_id} if item_id else {}))


def describe_judgment(judgment: Judgment) -> JudgmentResponse:
    derived_fields = {
        "hidden": False,
        "output_id": judgment.item.key,
        "criterion": judgment.criterion.key,
        "level": None if judgment.score is None else judgment.criterion.spec.get_level_name(judgment.score),
    }
    return JudgmentResponse(
        **{name: getattr(judgment, name) for name in JudgmentResponse.model_fields.keys() - derived_fields}
        | derived_fields
    )


def apply_blinding(access: Access, judgments: Sequence[JudgmentResponse], reveal: bool) -> list[JudgmentResponse]:
    item_ids = {judgment.item_id for judgment in judgments}
    scored_ids = {judgment.item_id for judgment in judgments if judgment.state in (SCORED, NOT_APPLICABLE)}
    hidden = find_hidden_items(access, item_ids, reveal, error_ids=item_ids - scored_ids)
    return [
        response.model_copy(update=_HIDDEN_FIELD_VALUES) if response.item_id in hidden else response
        for response in judgments
    ]


def get_judgment_detail(access: Access, judgment: Judgment, reveal: bool) -> JudgmentDetail:
    """Return `judgment` with its model call, unless it is hidden."""
    require_viewable(access, judgment.item.case)
    [response] = apply_blinding(access, [describe_judgment(judgment)], reveal)
    call = describe_call(judgment.call) if judgment.call and not response.hidden else None
    return JudgmentDetail(**dict(response), call=call)
