"""Summaries of a queue's progress, draw and skips."""

from datetime import datetime

from django.db.models import Case, Count, F, Q, QuerySet, Sum, When
from pydantic import Field

from cases.holdout import build_viewable_filter
from evalcore.schema import ResponseSchema, build_from_instance
from labeling.models import AssignmentState, Draw, Queue
from projects.access import Access
from projects.models import Project


class QueueSummary(ResponseSchema):
    id: int
    name: str
    rubric: str
    rubric_version_id: int
    rubric_version: int
    closed: bool
    created_at: datetime
    raters_per_item: int
    overlap: float
    items: int = Field(description="Excludes gold items.")
    finished_items: int
    gold_items: int
    places: int = Field(description="The total slot count: one for each rater of each item.")
    filled_places: int


class DrawSummary(ResponseSchema):
    method: str
    seed: int | None
    population: int
    runs: list[str]
    drawn: int
    added: int = Field(description="Picked by id or by category: these stay out of random-sample estimates.")


class SkipResponse(ResponseSchema):
    item_id: int
    rater: str
    reason: str | None = Field(description="Null for a holdout case, until you open the holdout.")
    note: str | None = Field(description="The rater's note on the item. Null whenever `reason` is null.")


def get_project_queues(project: Project) -> QuerySet[Queue]:
    return project.queues.select_related("rubric_version__rubric")


def summarize_queue(queue: Queue) -> QueueSummary:
    regular = Q(gold=False)
    counts = queue.items.aggregate(
        items=Count("pk", filter=regular),
        finished_items=Count("pk", filter=regular & Q(unfilled_slot_count=0)),
        gold_items=Count("pk", filter=~regular),
        places=Sum("slot_count", filter=regular, default=0),
        filled_places=Sum(F("slot_count") - F("unfilled_slot_count"), filter=regular, default=0),
    )
    return build_from_instance(
        QueueSummary,
        queue,
        rubric=queue.rubric_version.rubric.name,
        rubric_version=queue.rubric_version.number,
        **counts,
    )


def summarize_draw(queue: Queue) -> DrawSummary:
    draw = Draw.objects.defer("frame").get(pk=queue.draw_id)
    counts = draw.items.aggregate(drawn=Count("probability"), added=Count("pk", filter=Q(probability=None)))
    runs = list(draw.runs.order_by("pk").values_list("name", flat=True))
    return DrawSummary(method=draw.method, seed=draw.seed, population=draw.population, runs=runs, **counts)


def list_skips(access: Access, queue: Queue) -> list[SkipResponse]:
    skipped = queue.assignments.filter(state=AssignmentState.SKIPPED).order_by("-finished_at")
    is_viewable = build_viewable_filter(access, "queue_item__item__case__")
    texts = [Case(When(is_viewable, then=field)) for field in ("skip_reason", "skip_note")]
    rows = skipped.values_list("queue_item__item_id", "rater__name", *texts)
    return [
        SkipResponse(item_id=item_id, rater=rater, reason=reason, note=note) for item_id, rater, reason, note in rows
    ]
