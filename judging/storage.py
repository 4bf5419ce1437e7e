"""Store a judge run's judgments, with exactly one row for each."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import F

from cases.models import Item
from evalcore.formats.score_sheets.rows import SCORED
from evalweb.bulk import insert_rows
from judging.models import ORDINARY, JudgeRun, JudgeVersion, JudgmentSet
from judging.prompt import select_criterion_specs
from rubrics.models import Criterion


class JudgmentRecord(NamedTuple):
    item_id: int
    criterion_id: int
    sample: int
    order: str
    state: str
    score: float | None = None
    reason: str = ""
    error: str = ""
    call_id: int | None = None


JUDGMENT_KEY_FIELDS = JudgmentRecord._fields[:4]


def select_criteria(version: JudgeVersion, pairs: bool) -> list[Criterion]:
    keys = {criterion.id for criterion in select_criterion_specs(version.rubric_version.spec, pairs)}
    return [criterion for criterion in version.rubric_version.criteria if criterion.key in keys]


def store_judgment_records(judge_run: JudgeRun, rows: Sequence[JudgmentRecord]) -> None:
    """Insert `rows`, retaining stored scores and replacing stored errors. Call this in a transaction."""
    if not rows:
        return
    # The lock serializes overlapping judge runs of one version. Their rows therefore also commit in id order, which
    # `JudgmentArrayCache` relies on.
    list(JudgeVersion.objects.select_for_update(no_key=True).filter(pk=judge_run.version_id).values("pk"))
    new_rows = {row[:4]: row for row in rows}
    existing = judge_run.judgments.filter(
        item_id__in={row.item_id for row in rows}, criterion_id__in={row.criterion_id for row in rows}
    )
    replaced_ids = []
    for pk, state, *key in existing.values_list("pk", "state", *JUDGMENT_KEY_FIELDS):
        if state == SCORED:
            new_rows.pop(tuple(key), None)
        elif tuple(key) in new_rows:
            replaced_ids.append(pk)
    if replaced_ids:
        judge_run.judgments.filter(pk__in=replaced_ids).delete()
    is_ordinary = judge_run.purpose == ORDINARY
    owner_field = "version_id" if is_ordinary else "judge_run_id"
    owner_id = judge_run.version_id if is_ordinary else judge_run.pk
    values = [(owner_id, *row) for row in new_rows.values()]
    insert_rows(existing.model, [owner_field, *JudgmentRecord._fields], values)
    if is_ordinary and new_rows:
        criterion_ids = {row.criterion_id for row in new_rows.values()}
        items = Item.objects.filter(pk__in={row.item_id for row in new_rows.values()})
        for run_id in [judge_run.run_id] if judge_run.run_id else set(items.values_list("run", flat=True)):
            bump_judgment_revisions(run_id, judge_run.version_id, criterion_ids)


def bump_judgment_revisions(run_id: int, version_id: int, criterion_ids: Collection[int]) -> None:
    """Invalidate cached results. Call this in the transaction that changes the judgments."""
    sets = JudgmentSet.objects.filter(run=run_id, version=version_id, criterion__in=criterion_ids)
    if sets.update(revision=F("revision") + 1) < len(criterion_ids):
        JudgmentSet.objects.bulk_create(
            (JudgmentSet(run_id=run_id, version_id=version_id, criterion_id=pk) for pk in criterion_ids),
            ignore_conflicts=True,
        )
