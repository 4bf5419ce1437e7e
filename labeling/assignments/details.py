"""The data that a rater receives about an item. Blindness depends on this list of fields."""

from typing import Any

from pydantic import Field

from cases.display.item_html import render_item
from cases.exposures import has_seen_judge_score
from cases.models import Item, Output
from evalcore.errors import NotFoundError
from evalcore.schema import ResponseSchema
from evalweb.queries import fetch_rows
from labeling.levels import convert_score_to_level
from labeling.models import Assignment, Queue
from labeling.selectors import get_current_labels
from projects.models import User


class AssignmentOutput(ResponseSchema):
    text: str
    title: str | None
    body: str | None


class AssignmentContent(ResponseSchema):
    brief: dict[str, Any] | None
    input: str
    reference: str
    outputs: list[AssignmentOutput] = Field(description="One, or a pair: first the one that the level `a` prefers.")


class AssignmentDetail(ResponseSchema):
    """`id` is the assignment's id, because an output's id or key could reveal its variant."""

    id: int
    state: str
    revision: int
    scores: dict[str, str | None] = Field(description="Your own answers so far.")
    note: str
    blind: bool = Field(description="False if you have seen a judge's score or others' labels for it.")
    content: AssignmentContent | None = None
    html: str | None = None


def build_assignment_detail(user: User, queue: Queue, assignment: Assignment, html: bool) -> AssignmentDetail:
    try:
        item = Item.objects.select_related("case", "output").get(queue_items=assignment.queue_item_id)
    except Item.DoesNotExist:
        raise NotFoundError("The run of this item has been deleted.") from None
    labels = get_current_labels(assignment.rater_id, item.pk)
    answered = [(criterion, label) for criterion in queue.criteria if (label := labels.get(criterion.pk))]
    return AssignmentDetail(
        id=assignment.pk,
        state=assignment.state,
        revision=assignment.revision,
        scores={
            criterion.key: convert_score_to_level(criterion.spec, label.score, assignment.swapped)
            for criterion, label in answered
        },
        note=next((label.note for _, label in answered if label.note), assignment.skip_note),
        blind=not find_exposed_criterion_ids(user, queue, item),
        content=None if html else _build_content(item, assignment.swapped),
        html=render_item(item, assignment.swapped) if html else None,
    )


def _build_content(item: Item, swapped: bool) -> AssignmentContent:
    outputs: list[Output] = [item.output, item.output_b] if item.output_b else [item.output]
    return AssignmentContent(
        brief=item.case.brief,
        input=item.case.input,
        reference=item.case.reference,
        outputs=[AssignmentOutput.model_validate(output) for output in outputs[:: -1 if swapped else 1]],
    )


def find_exposed_criterion_ids(user: User, queue: Queue, item: Item) -> set[int]:
    """Return the criteria of `queue` on which a label of `item` by `user` would not be blind."""
    criterion_ids = {criterion.pk for criterion in queue.criteria}
    if has_seen_judge_score(user, item):
        return criterion_ids
    # Raw SQL, because every labelling request runs it.
    sql = "SELECT criterion_id FROM labeling_labelexposure WHERE user_id = %(user)s AND item_id = %(item)s"
    return criterion_ids.intersection(pk for (pk,) in fetch_rows(sql, user=user.pk, item=item.pk))
