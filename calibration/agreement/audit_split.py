"""Withhold the audit split's labels from item-level comparisons until an editor reveals them."""

from collections.abc import Iterable

import numpy as np
from django.utils import timezone
from pydantic import Field

from calibration.evidence.arrays import Evidence
from calibration.evidence.tuning import count_unspent_items, find_spent_ids
from cases.models import Item, Run
from evalcore.errors import ConflictError
from evalcore.schema import Id, InputSchema
from evalcore.stats.aggregation import Flags
from judging.tuning import record_audit_reveal, record_tune_reveal
from projects.access import Access
from projects.audit import record_audit_event
from rubrics.models import Criterion

_COMPLEMENTARY_EXPORTS = {"labels": "judgments", "judgments": "labels"}


class AuditRevealRequest(InputSchema):
    criterion_id: Id | None = Field(None, description="By default, the first of the judge's rubric.")
    confirm: bool = Field(False, description="Must be true: the reveal cannot be undone.")


def reveal_audit_split(access: Access, criterion: Criterion, confirm: bool) -> None:
    if not confirm:
        raise ConflictError(
            f"After the audit split of {criterion.key} is revealed, its existing labels cannot certify a new "
            "judge wording. Set confirm to true to reveal it."
        )
    record_audit_reveal(criterion.pk)
    record_audit_event(access, "audit_split.revealed", criterion.key)


def get_withheld_mask(evidence: Evidence) -> Flags:
    """Return the mask of audit items whose labels have not been revealed."""
    spent_ids = find_spent_ids(evidence.criterion_id or 0, timezone.now())
    return evidence.items.audit & ~np.isin(evidence.items.id, list(spent_ids))


def request_item_comparison(item_id: int, criterion_ids: Iterable[int]) -> set[int]:
    """Return those of `criterion_ids` whose labels must be withheld on the item, and record the others as shown."""
    if Item.objects.filter(pk=item_id, case__audit=True).exists():
        return {pk for pk in criterion_ids if not find_spent_ids(pk, timezone.now(), item_id)}
    for criterion_id in criterion_ids:
        record_tune_reveal(criterion_id)
    return set()


def find_exported_criteria(access: Access, run: Run, export_kind: str) -> dict[int, int]:
    """Return the criterion ids whose labels the export pairs with scores, and the audit items that each spends.

    An export has both splits. Labels and judgments in separate files count once both were exported.
    """
    if complement := _COMPLEMENTARY_EXPORTS.get(export_kind):
        events = access.project.audit_events.filter(subject=run.name, at__gte=run.created_at)
        if not events.filter(action=f"{complement}.exported").exists():
            return {}
    elif export_kind not in ("scores", "all"):
        return {}
    return count_unspent_items(run)


def record_export_reveal(access: Access, run: Run, export_kind: str) -> int:
    """Return how many audit labels the export spends, counting one for each item and criterion."""
    spent_counts = find_exported_criteria(access, run, export_kind)
    for criterion_id in spent_counts:
        record_audit_reveal(criterion_id, run.pk)
    if spent_count := sum(spent_counts.values()):
        record_audit_event(access, "audit_split.revealed", run.name)
    return spent_count
