"""Queue the additional labels that a verdict needs."""

import random
import secrets

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import Field

from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.query_scope import AgreementScope, get_version_criterion
from cases.models import Item
from evalcore.errors import InputError
from judging.models import JudgeVersion, Judgment
from labeling.draws import DrawPick, record_draw
from labeling.models import DrawItem, DrawMethod, Label, Queue, QueueItem
from labeling.queues.services import MAX_QUEUE_SIZE, create_queue
from projects.access import Access

MAX_LOOKUP_IDS = 500


class AdditionalLabelsQuery(AgreementScope):
    """`count` is the verdict's `labels_needed`, which may exceed the number of unlabelled items."""

    count: int = Field(30, ge=0, le=10**9)


class AdditionalLabelsRequest(AgreementScope):
    count: int = Field(30, ge=1, le=MAX_QUEUE_SIZE, description="How many items to draw at random, at most.")
    raters_per_item: int = Field(1, ge=1, le=100)


def query_unlabelled_items(
    access: Access, version: JudgeVersion, scope: AgreementScope
) -> tuple[QuerySet[Item], QuerySet[Item]]:
    """Return the judged items without a blind label: those available to a draw, and those already drawn."""
    criterion = get_version_criterion(version, scope.criterion_id)
    judged = Judgment.objects.filter(version=version, criterion=criterion, item=OuterRef("pk"))
    labelled = Label.objects.filter(criterion=criterion, blind=True).values("item")
    runs = access.project.runs.filter(judgment_sets__version=version, judgment_sets__criterion=criterion)
    if run_ids := scope.resolve_run_ids(access.project):
        runs = runs.filter(pk__in=run_ids)
    items = Item.objects.filter(run__in=runs, erased=False).exclude(pk__in=labelled)
    open_queue_items = QueueItem.objects.filter(
        queue__closed=False, queue__rubric_version__members=criterion, unfilled_slot_count__gt=0
    )
    # Excluding the items of a hand-picked queue would bias the sample.
    drawn = DrawItem.objects.filter(draw=OuterRef("queue__draw"), item=OuterRef("item"), probability__isnull=False)
    queued = Q(pk__in=open_queue_items.filter(Exists(drawn)).values("item"))
    return items.exclude(queued).filter(Exists(judged)), items.filter(queued).filter(Exists(judged))


def find_unsettled_queue_id(paired: PairedRatings) -> int | None:
    """Return the id of the oldest queue that contains a missing item of `paired`."""
    item_ids = paired.evidence.items.id[paired.is_missing][:MAX_LOOKUP_IDS].tolist()
    queue_items = QueueItem.objects.filter(
        item__in=item_ids, item__erased=False, queue__rubric_version__members=paired.evidence.criterion_id
    )
    return queue_items.order_by("queue").values_list("queue", flat=True).first()


def queue_additional_labels(access: Access, version: JudgeVersion, request: AdditionalLabelsRequest) -> Queue:
    rows = list(query_unlabelled_items(access, version, request)[0].order_by("pk").values_list("pk", "run"))
    if not rows:
        raise InputError(f"Every item that {version} judged is labelled or queued. Judge another run first.")
    population, seed = [pk for pk, _ in rows], secrets.randbits(31)
    drawn = random.Random(seed).sample(population, min(request.count, len(population)))
    with transaction.atomic():
        draw = record_draw(
            access.project,
            [DrawPick(pk, len(drawn) / len(population)) for pk in drawn],
            method=DrawMethod.RANDOM,
            seed=seed,
            population_ids=population,
            run_ids={run for _, run in rows},
        )
        return create_queue(access, draw, version.rubric_version, raters_per_item=request.raters_per_item)
