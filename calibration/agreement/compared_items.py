"""List labelled items by descending disagreement, with judge reasons and rater notes."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
from django.db.models.functions import Left
from pydantic import Field

from calibration.agreement.audit_split import get_withheld_mask
from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.query_scope import AgreementScope
from calibration.agreement.report import DisagreementLister
from calibration.agreement.schemas import Disagreement, SliceKind
from calibration.agreement.slices import build_disagreement, list_slice_masks, sort_by_disagreement
from calibration.blinding import find_hidden_items
from cases.holdout import build_viewable_filter
from cases.models import Item
from evalcore.errors import InputError, Problem
from evalcore.stats.aggregation import Flags, Ints
from evalweb.bulk import iter_chunks
from judging.models import Judgment
from judging.tuning import record_tune_reveal
from labeling.adjudication.rater_labels import ItemLabelSet, reveal_labels
from projects.access import Access

EXCERPT_LENGTH = 400


class ComparedItemFilter(AgreementScope):
    show: Literal["disagreements", "all", "unscored"] = "disagreements"
    people: str | None = Field(None, description="Only items that people put at this level.")
    judged: str | None = Field(None, description="Only items that the judge put at this level.")
    by: SliceKind | None = Field(None, description="With `name`, only one slice.")
    name: str | None = None
    reveal: bool = Field(
        False, description="Include queued and disputed items. Your labels and rulings of them will not be blind."
    )


class ComparedItem(Disagreement):
    run: str
    input: str
    reference: str
    outputs: list[str] = Field(description="The start of the output, or of both in a pair.")
    opinions: ItemLabelSet


@dataclass(frozen=True)
class ComparedItemSelection:
    rows: Ints
    queued_count: int  # hidden until the viewer labels or rules on them
    holdout_count: int  # hidden until the holdout is opened
    audit_count: int  # hidden until the audit split is revealed

    @property
    def held_back_count(self) -> int:
        return self.queued_count + self.holdout_count + self.audit_count


def select_compared_items(
    access: Access, paired: PairedRatings, item_filter: ComparedItemFilter
) -> ComparedItemSelection:
    """Omit hidden items entirely, because appearing in a list of disagreements also discloses a score."""
    audit_count = 0
    if item_filter.show == "unscored":
        rows = np.flatnonzero(paired.is_eligible & ~paired.is_paired)
    else:
        paired = paired.unrestricted
        rows = paired.rows[sort_by_disagreement(paired, _match_filter(paired, item_filter))]
        withheld = get_withheld_mask(paired.evidence)[rows]
        rows, audit_count = rows[~withheld], int(withheld.sum())
    item_ids = paired.evidence.items.id[rows]
    hidden_ids = find_hidden_items(access, item_ids.tolist(), item_filter.reveal, record=False)
    # Skip the query if the project has no holdout, because there may be thousands of ids.
    checked_ids = item_ids.tolist() if access.project.runs.filter(holdout_cases__gt=0).exists() else []
    unviewable_ids = Item.objects.exclude(build_viewable_filter(access)).values_list("pk", flat=True)
    holdout_ids = [pk for chunk in iter_chunks(checked_ids) for pk in unviewable_ids.filter(pk__in=chunk)]
    holdout = np.isin(item_ids, holdout_ids)
    queued = np.isin(item_ids, list(hidden_ids)) & ~holdout
    return ComparedItemSelection(rows[~queued & ~holdout], int(queued.sum()), int(holdout.sum()), audit_count)


def reveal_compared_items(access: Access, paired: PairedRatings, rows: Ints) -> list[ComparedItem]:
    """Load `rows` of a `ComparedItemSelection`, and record the viewer's exposure to their scores."""
    item_ids, criterion_id = paired.evidence.items.id[rows].tolist(), paired.evidence.criterion_id or 0
    find_hidden_items(access, item_ids, reveal=True, error_ids=compress(item_ids, paired.judge.failed[rows]))
    paired = paired.unrestricted
    if paired.is_paired[rows].any():
        record_tune_reveal(criterion_id)
    fields = ("case__input", "case__reference", "output__text", "output_b__text")
    prefixes = [Left(field, EXCERPT_LENGTH + 1) for field in fields]
    stored = Item.objects.filter(pk__in=item_ids).values_list("pk", "run__name", "case__brief", *prefixes)
    texts = {pk: columns for pk, *columns in stored}
    reasons = _load_reasons(paired.judge.version_id, criterion_id, item_ids)
    distances = np.zeros(len(paired.is_paired))
    distances[paired.rows] = paired.distances
    compared_items = []
    label_sets = reveal_labels(access, [(pk, criterion_id) for pk in item_ids])
    for row, pk, label_set in zip(rows, item_ids, label_sets, strict=True):
        run, brief, case_input, reference, *outputs = texts[pk]
        case_input = case_input or "; ".join(f"{name}: {value}" for name, value in (brief or {}).items())
        notes = [f"{label.rater}: {label.note}" for label in label_set.labels if label.note]
        compared_items.append(
            ComparedItem(
                **dict(build_disagreement(paired, row, distances[row]))
                | {"reason": "\n".join(reasons[pk]), "notes": notes},
                run=run,
                input=_truncate_text(case_input),
                reference=_truncate_text(reference),
                outputs=[_truncate_text(text) for text in outputs if text is not None],
                opinions=label_set,
            )
        )
    return compared_items


def build_disagreement_lister(access: Access, limit: int) -> DisagreementLister | None:
    """Return a lister of each judge's `limit` largest disagreements, or None if `limit` is 0."""
    if not limit:
        return None
    return lambda paired: list(
        reveal_compared_items(access, paired, select_compared_items(access, paired, ComparedItemFilter()).rows[:limit])
    )


def _match_filter(paired: PairedRatings, item_filter: ComparedItemFilter) -> Flags:
    matching = (paired.distances > 0) | (item_filter.show == "all")
    for field, level, answers in (
        ("people", item_filter.people, paired.human_answers),
        ("judged", item_filter.judged, paired.judge_answers),
    ):
        if level is None:
            continue
        if (score := paired.criterion.get_level_score(level)) is None:
            raise InputError(Problem(f"{level!r} is not a level of {paired.criterion.id}", field=field))
        matching &= answers[:, paired.criterion.points.index(score)] > 0
    if item_filter.by:
        slices = {(group.by, group.name): group.members for group in list_slice_masks(paired)}
        matching &= slices.get((item_filter.by, item_filter.name or ""), False)
    return matching


def _load_reasons(version_id: int | None, criterion_id: int, item_ids: list[int]) -> dict[int, dict[str, None]]:
    """Return the distinct reasons and errors by item id, across repeats and orders."""
    judgments = Judgment.objects.filter(version=version_id, criterion=criterion_id, item__in=item_ids)
    reasons: dict[int, dict[str, None]] = defaultdict(dict)
    rows = judgments.order_by("sample", "order").values_list("item", "order", "reason", "error")
    for item, order, reason, error in rows:
        if text := error or reason:
            reasons[item][f"With B shown first: {text}" if order == "ba" else text] = None
    return reasons


def _truncate_text(text: str) -> str:
    return text if len(text) <= EXCERPT_LENGTH else text[:EXCERPT_LENGTH] + "…"
