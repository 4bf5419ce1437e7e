"""Select the current rows of the append-only label and ruling tables, and the items that a user may still label.

Views hide scores and other labels on those open items.
"""

from collections.abc import Iterable

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from cases.exposures import select_identical_items
from cases.models import Item
from evalweb.bulk import iter_chunks
from labeling.models import Assignment, AssignmentState, Label, QueueItem, Ruling
from labeling.raters import LABELING_ROLES
from projects.models import User

# Raw SQL, because every labelling request runs it. The batch condition is that of `Label.objects`.
# `+ 0` stops SQLite from choosing the rater index, which would scan all of the rater's labels.
_RATER_LABELS_SQL = """
    SELECT label.* FROM labeling_label label LEFT JOIN cases_importbatch batch ON batch.id = label.batch_id
    WHERE label.item_id = %s AND label.rater_id + 0 = %s AND batch.published IS NOT FALSE
    ORDER BY label.id
"""


def filter_current_labels(labels: QuerySet[Label]) -> QuerySet[Label]:
    """Return each rater's latest label. `labels` may be filtered only by item, criterion and rater."""
    latest = labels.values("item", "criterion", "rater").annotate(latest=Max("pk")).values("latest")
    return Label.objects.filter(pk__in=latest)


def get_current_labels(rater_id: int, item_id: int) -> dict[int, Label]:
    """Return the rater's current labels on the item, by criterion id."""
    labels = Label._base_manager.raw(_RATER_LABELS_SQL, [item_id, rater_id])
    return {label.criterion_id: label for label in labels}


def filter_current_rulings(rulings: QuerySet[Ruling]) -> QuerySet[Ruling]:
    latest = rulings.values("item", "criterion").annotate(latest=Max("pk")).values("latest")
    return Ruling.objects.filter(pk__in=latest)


def get_open_queue_items(user: User) -> QuerySet[QueueItem]:
    """Return the queue items that `user` may still answer, including skipped ones, which they can revisit or settle."""
    # A skip without `finished_at` records an earlier label that was not blind.
    skipped_as_exposed = Q(state=AssignmentState.SKIPPED, finished_at=None)
    return _filter_unfinished(user, Q(state=AssignmentState.DONE) | skipped_as_exposed)


def get_assignable_queue_items(user: User) -> QuerySet[QueueItem]:
    """Return the queue items that the labelling page could still give to `user`."""
    return _filter_unfinished(user, Q(state__in=[AssignmentState.DONE, AssignmentState.SKIPPED]))


def _filter_unfinished(user: User, is_finished: Q) -> QuerySet[QueueItem]:
    finished = Assignment.objects.filter(is_finished, queue_item=OuterRef("pk"), rater__user=user)
    projects = user.memberships.filter(role__in=LABELING_ROLES).values("project_id")
    return QueueItem.objects.filter(
        ~Exists(finished), queue__closed=False, queue__project__in=projects, unfilled_slot_count__gt=0
    )


def find_open_item_ids(user: User, item_ids: Iterable[int]) -> set[int]:
    """Return the `item_ids` that are open for `user`, or that have the same content as an open item."""
    is_open = Exists(get_open_queue_items(user).filter(item=OuterRef("pk")))
    items = Item.objects.filter(is_open | Exists(select_identical_items().filter(is_open)))
    return {pk for ids in iter_chunks(item_ids) for pk in items.filter(pk__in=ids).values_list("pk", flat=True)}
