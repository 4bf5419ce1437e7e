"""Record which users have seen judge scores, so that their later labels are marked as not blind."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from cases.models import Item, JudgeScoreExposure, Run
from evalweb.queries import fetch_rows
from projects.access import Access
from projects.models import User

# `filter_exposed` for one item. Every labelling request runs it, and the queryset takes milliseconds to build.
_IS_EXPOSED_SQL = """
    SELECT 1 FROM cases_item item JOIN cases_run run ON run.id = item.run_id
    WHERE (item.id = %(item)s OR (
        item.content_hash = %(content_hash)s AND item.length > 0
        AND run.project_id = (SELECT project_id FROM cases_run WHERE id = %(run)s)
    )) AND (
        EXISTS (SELECT 1 FROM cases_judgescoreexposure WHERE user_id = %(user)s AND item_id = item.id)
        OR EXISTS (SELECT 1 FROM cases_judgescoreexposure WHERE user_id = %(user)s AND run_id = item.run_id)
    )
    LIMIT 1
"""


def record_item_exposures(access: Access, item_ids: Iterable[int]) -> None:
    if access.is_person:
        exposures = [JudgeScoreExposure(user=access.user, item_id=item_id) for item_id in item_ids]
        JudgeScoreExposure.objects.bulk_create(exposures, ignore_conflicts=True)


def record_run_exposure(access: Access, run: Run) -> None:
    if access.is_person:
        exposure = JudgeScoreExposure(user=access.user, run=run)
        JudgeScoreExposure.objects.bulk_create([exposure], ignore_conflicts=True)


def has_seen_judge_score(user: User, item: Item) -> bool:
    content_hash = item.content_hash or None
    return bool(fetch_rows(_IS_EXPOSED_SQL, user=user.pk, item=item.pk, run=item.run_id, content_hash=content_hash))


def filter_exposed(items: QuerySet[Item], user_id: int) -> QuerySet[Item]:
    """Return the `items` on which the user has seen a judge's score, directly or on identical content."""
    seen = JudgeScoreExposure.objects.filter(user=user_id)
    is_seen = Q(Exists(seen.filter(item=OuterRef("pk")))) | Exists(seen.filter(run=OuterRef("run")))
    return items.filter(is_seen | Exists(select_identical_items().filter(is_seen)))


def select_identical_items() -> QuerySet[Item]:
    """Return a subquery of the items in the outer item's project that have its content.

    The hash of an item without text identifies only its keys, so it matches nothing.
    """
    items = Item.objects.filter(content_hash=OuterRef("content_hash"), run__project=OuterRef("run__project"))
    return items.filter(length__gt=0).exclude(content_hash=0)
