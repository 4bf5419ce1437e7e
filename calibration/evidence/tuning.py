"""Find the labelled items that cannot certify a judge version."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

import numpy as np
from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Subquery, When

from calibration.evidence.arrays import ItemArrays, JudgeScores
from calibration.evidence.quotations import QuotationFinder
from calibration.evidence.row_arrays import read_items
from cases.models import Item, Run
from evalcore.stats.round_weights import PRELABELLED_STRATUM
from evalweb.bulk import iter_chunks
from judging.models import DeletedLabel, JudgeVersion, Judgment, LabelReveal
from judging.tuning import find_revealed_keys, is_same_criterion
from labeling.models import DrawItem, Label, Ruling
from projects.models import Project
from rubrics.models import Criterion


def annotate_tuning(judges: dict[int, list[JudgeScores]], items: ItemArrays) -> dict[int, list[JudgeScores]]:
    """Set the tuning fields on `judges`, which are keyed by criterion id."""
    version_ids = {judge.version_id or 0 for each in judges.values() for judge in each}
    worded = JudgeVersion.objects.filter(imported=False).select_related("rubric_version").defer("instructions")
    versions = worded.in_bulk(version_ids)
    finder = QuotationFinder(list(judges), items)
    quoted_ids = {pk: _collect_quoted_ids(finder, version) for pk, version in versions.items()}
    revealed_keys = {pk: find_revealed_keys(version) for pk, version in versions.items() if version.tuned}

    imported = JudgeVersion.objects.filter(pk__in=version_ids - versions.keys())
    imported_tuning = dict(imported.values_list("pk", "imported_tuning"))

    def annotate_judge(judge: JudgeScores, criterion_id: int) -> JudgeScores:
        if tuning := imported_tuning.get(judge.version_id or 0):
            flagged_ids = tuning.get(judge.criterion.id, {})
            return judge.apply_tuning_flags({flag: _include_copies(items, ids) for flag, ids in flagged_ids.items()})
        if (version := versions.get(judge.version_id or 0)) is None:
            return judge
        # A version with no earlier reveal, such as one tuned by an example's `source_case`, is tuned on all.
        keys = revealed_keys.get(version.pk)
        tuned = version.tuned and (not keys or judge.criterion.id in keys)
        judge = replace(judge, tuned=tuned, quoted_ids=quoted_ids[version.pk])
        if not tuned:
            return judge
        earlier_audit = Q(created_at__lte=version.worded_at, item__case__audit=True)
        return replace(
            judge,
            excluded_ids=_find_excluded_ids(items, criterion_id, version.worded_at),
            earlier_scores=_find_earlier_scores(criterion_id, version.worded_at),
            earlier_audit_ids=tuple(_find_labelled_items(criterion_id, earlier_audit)),
        )

    return {pk: [annotate_judge(judge, pk) for judge in each] for pk, each in judges.items()}


def record_quoted_items(project: Project) -> None:
    """Store each version's quoted item ids. Call it before erasing text, which makes quotations undetectable."""
    versions = JudgeVersion.objects.filter(judge__project=project, imported=False)
    if not versions.exists():
        return
    labelled = Q(pk__in=Label.objects.values("item")) | Q(pk__in=Ruling.objects.values("item"))
    items = read_items(project, Item.objects.filter_by_project(project).filter(labelled))
    finder = QuotationFinder(list(project.criteria.values_list("pk", flat=True)), items)
    for version in versions.select_related("rubric_version").defer("instructions"):
        if (quoted_ids := list(_collect_quoted_ids(finder, version))) != version.quoted_item_ids:
            versions.filter(pk=version.pk).update(quoted_item_ids=quoted_ids)


def _collect_quoted_ids(finder: QuotationFinder, version: JudgeVersion) -> tuple[int, ...]:
    return tuple(sorted({*finder.find_quoted_ids(version), *version.quoted_item_ids}))


def record_deleted_labels(run: Run) -> None:
    """Store the content hashes of the labels of `run` before deleting it, so that a reimport is not new."""
    reveals = LabelReveal.objects.filter(criterion__project=run.project_id)
    spent_at = Subquery(_filter_covering_reveals(reveals).order_by("created_at").values("created_at")[:1])
    for model in (Label, Ruling):
        labels = model.objects.filter(item__run=run, criterion__key__in=reveals.values("criterion__key"))
        rows = labels.values_list("criterion", "item__content_hash", "item__case__audit", "created_at", spent_at)
        DeletedLabel.objects.bulk_create(
            DeletedLabel(criterion_id=criterion_id, content_hash=content_hash, available_at=available_at)
            for criterion_id, content_hash, is_audit, created_at, revealed_at in rows
            if content_hash and (available_at := revealed_at if is_audit else created_at)
        )


def _find_excluded_ids(items: ItemArrays, criterion_id: int, worded_at: datetime) -> tuple[int, ...]:
    """Return the ids in `items` whose labels were available to a wording stored at `worded_at`.

    They match by content too, so that a second upload is not new.
    """

    def find_available(pk: int) -> tuple[set[int], set[int]]:
        earlier_tune = Q(created_at__lte=worded_at, item__case__audit=False)
        available = _find_labelled_items(pk, earlier_tune | _build_spent_filter(pk, worded_at))
        deleted = DeletedLabel.objects.filter(criterion=pk, available_at__lte=worded_at)
        return set(available), {*available.values(), *deleted.values_list("content_hash", flat=True)} - {0}

    item_ids, content_hashes = find_available(criterion_id)
    # Labels that are imported again under a reworded or renamed criterion are not new either.
    criteria = Criterion.objects.filter(project__criteria=criterion_id).in_bulk()
    criterion = criteria.pop(criterion_id)
    for other_id in (pk for pk, other in criteria.items() if is_same_criterion(criterion, other)):
        other_ids, other_hashes = find_available(other_id)
        for pk, content_hash in _find_labelled_items(criterion_id, Q(batch__isnull=False)).items():
            if pk in other_ids or content_hash in other_hashes:
                item_ids.add(pk)
                content_hashes.add(content_hash)
    return _match_content(items, item_ids, content_hashes)


def _find_earlier_scores(criterion_id: int, worded_at: datetime) -> tuple[tuple[int, float], ...]:
    """Return (item id, score) from versions stored before `worded_at`, on spent labels that no draw selected."""
    drawn = DrawItem.objects.filter(draw__criteria=criterion_id, probability__isnull=False)
    spent = Label.objects.filter(_build_spent_filter(criterion_id, worded_at), criterion=criterion_id)
    judgments = Judgment.objects.filter(
        criterion=criterion_id,
        version__created_at__lt=worded_at,
        score__isnull=False,
        item__in=spent.exclude(item__in=drawn.exclude(stratum=PRELABELLED_STRATUM).values("item")).values("item"),
    )
    return tuple(judgments.values_list("item", "score").distinct())  # type: ignore[arg-type]  # scores are not null


def find_spent_ids(criterion_id: int, before: datetime, item_id: int | None = None) -> set[int]:
    """Return the items whose labels an audit reveal exposed before `before`."""
    scope = Q() if item_id is None else Q(item=item_id)
    return set(_find_labelled_items(criterion_id, scope & _build_spent_filter(criterion_id, before)))


def count_unspent_items(run: Run) -> dict[int, int]:
    """Count the unrevealed labelled audit items of `run`, for each criterion id that has labels and a judge."""
    is_unspent = Q(~Exists(_filter_covering_reveals(LabelReveal.objects.all())), item__case__audit=True)
    labels, rulings = (
        model.objects.filter(item__run=run, criterion__in=run.judgment_sets.values("criterion")).values_list(
            "criterion", Case(When(is_unspent, then=F("item")))
        )
        for model in (Label, Ruling)
    )
    counts: dict[int, int] = defaultdict(int)
    for criterion_id, item_id in labels.union(rulings):
        counts[criterion_id] += item_id is not None
    return counts


def _build_spent_filter(criterion_id: int, before: datetime) -> Q:
    reveals = LabelReveal.objects.filter(criterion=criterion_id, includes_audit=True, created_at__lt=before)
    if not reveals.exists():
        return Q(pk__in=[])
    return Q(Exists(_filter_covering_reveals(reveals)))


def _filter_covering_reveals(reveals: QuerySet[LabelReveal]) -> QuerySet[LabelReveal]:
    """Return a subquery of the `reveals` that spent the outer query's label."""
    return reveals.filter(
        Q(run_id=None) | Q(run_id=OuterRef("item__run")),
        criterion=OuterRef("criterion"),
        includes_audit=True,
        created_at__gte=OuterRef("created_at"),
    )


def _find_labelled_items(criterion_id: int, condition: Q) -> dict[int, int]:
    """Return content hashes by item id, for the labels and rulings that match `condition`."""
    return dict(
        row
        for model in (Label, Ruling)
        for row in model.objects.filter(condition, criterion=criterion_id).values_list("item", "item__content_hash")
    )


def _include_copies(items: ItemArrays, item_ids: list[int]) -> tuple[int, ...]:
    """Return the ids in `items` that are in `item_ids`, or have the content of an item that is."""
    rows = (Item.objects.filter(pk__in=chunk) for chunk in iter_chunks(item_ids, 2000))
    hashes_by_id = dict(row for each in rows for row in each.values_list("pk", "content_hash"))
    return _match_content(items, hashes_by_id, hashes_by_id.values())


def _match_content(items: ItemArrays, item_ids: Iterable[int], content_hashes: Iterable[int]) -> tuple[int, ...]:
    """Return the ids in `items` that match by id or by content, so that a second upload is not new."""
    same_content = np.isin(items.content, list(filter(None, content_hashes)))
    return tuple(items.id[np.isin(items.id, list(item_ids)) | same_content].tolist())
