"""Read every rater's labels for an item, and record that the viewer was exposed to them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from django.db import connection
from django.db.models import QuerySet, Value
from pydantic import Field

from cases.models import Item
from evalcore.schema import ResponseSchema
from labeling.levels import convert_score_to_level
from labeling.models import Label, LabelExposure, Ruling
from labeling.selectors import filter_current_labels
from projects.access import Access
from rubrics.models import Criterion

type ItemCriterionKey = tuple[int, int]  # (item_id, criterion_id)


class RaterLabel(ResponseSchema):
    rater: str
    simulated: bool
    level: str | None = Field(description="Null for not applicable.")
    note: str
    blind: bool
    swapped: bool = Field(description="The rater saw B first, so their note calls it A.")


class RulingResponse(ResponseSchema):
    level: str | None
    note: str
    by: str | None
    blind: bool
    at: datetime


class ItemLabelSet(ResponseSchema):
    item_id: int
    criterion_id: int
    criterion: str
    labels: list[RaterLabel]
    ruling: RulingResponse | None
    counted_ruling: RulingResponse | None = Field(None, description="The latest blind one, which figures use.")


def reveal_labels(access: Access, subjects: Collection[ItemCriterionKey]) -> list[ItemLabelSet]:
    criteria = access.project.criteria.in_bulk({criterion_id for _, criterion_id in subjects})
    lookups = {"item_id__in": {item_id for item_id, _ in subjects}, "criterion_id__in": criteria}
    labels: dict[ItemCriterionKey, list[RaterLabel]] = defaultdict(list)
    for label in filter_current_labels(Label.objects.filter(**lookups)).select_related("rater").order_by("rater__name"):
        labels[label.item_id, label.criterion_id].append(_serialize_label(label, criteria[label.criterion_id]))
    rulings, counted_rulings = {}, {}
    for ruling in Ruling.objects.filter(**lookups).select_related("user").order_by("pk"):
        subject = ruling.item_id, ruling.criterion_id
        rulings[subject] = serialize_ruling(ruling, criteria[ruling.criterion_id])
        if ruling.blind:
            counted_rulings[subject] = rulings[subject]
    record_label_exposures(access, [subject for subject in subjects if subject in labels or subject in rulings])
    return [
        ItemLabelSet(
            item_id=item_id,
            criterion_id=criterion_id,
            criterion=criteria[criterion_id].key,
            labels=labels[item_id, criterion_id],
            ruling=rulings.get((item_id, criterion_id)),
            counted_ruling=counted_rulings.get((item_id, criterion_id)),
        )
        for item_id, criterion_id in subjects
    ]


def record_label_exposures(access: Access, subjects: Collection[ItemCriterionKey]) -> None:
    if access.is_person:
        rows = [LabelExposure(user=access.user, item_id=item, criterion_id=criterion) for item, criterion in subjects]
        LabelExposure.objects.bulk_create(rows, ignore_conflicts=True)


def record_labels_export(access: Access, items: QuerySet[Item]) -> None:
    """Record the user's exposure to the rulings and other raters' labels on the exported `items`."""
    if not access.is_person:
        return
    other_labels = Label.objects.filter(item__in=items).exclude(rater__user=access.user)
    rulings = Ruling.objects.filter(item__in=items)
    label_keys, ruling_keys = (
        rows.values_list(Value(access.user.pk), "item", "criterion") for rows in (other_labels, rulings)
    )
    select, values = label_keys.union(ruling_keys).query.sql_with_params()
    # INSERT ... SELECT avoids loading up to 100,000 rows. SQLite's grammar requires the WHERE clause.
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {LabelExposure._meta.db_table} (user_id, item_id, criterion_id) "
            f"SELECT * FROM ({select}) AS shown WHERE TRUE ON CONFLICT DO NOTHING",
            values,
        )


def serialize_ruling(ruling: Ruling, criterion: Criterion) -> RulingResponse:
    return RulingResponse(
        level=convert_score_to_level(criterion.spec, ruling.score),
        note=ruling.note,
        by=ruling.user.username if ruling.user else None,
        blind=ruling.blind,
        at=ruling.created_at,
    )


def _serialize_label(label: Label, criterion: Criterion) -> RaterLabel:
    return RaterLabel(
        rater=label.rater.name,
        simulated=label.rater.simulated,
        level=convert_score_to_level(criterion.spec, label.score),
        note=label.note,
        blind=label.blind,
        swapped=label.swapped,
    )
