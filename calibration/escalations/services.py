"""Store an escalation, read its decisions, and queue its escalated items."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from calibration.escalations.partition import ESCALATED, EscalationReport, decide_items
from calibration.estimates.item_lists import ListedItem
from calibration.estimates.lookups import CriterionChoice, find_rubric_version, list_judged_criteria
from calibration.estimates.selectors import load_criterion_data
from calibration.models import Escalation
from cases.models import Run
from evalcore.stats.aggregation import Ints
from labeling.draws import DrawPick, record_draw
from labeling.models import DrawMethod, Queue
from labeling.queues.services import check_queue_size, create_queue
from projects.access import Access


class EscalationRequest(CriterionChoice):
    target: float = Field(0.95, ge=0.5, lt=1, description="The share on which people must agree with the judges.")


class EscalationResponse(EscalationReport):
    id: int
    run_id: int
    criterion: str
    criterion_id: int
    queue_id: int | None
    created_at: datetime
    sentence: str


class DecidedItem(ListedItem):
    decided_by: Literal["judges", "people", "labels"] | None = Field(
        None, description="`labels` where people had already answered."
    )
    level: str | None = Field(None, description="The judges' answer, where it may stand.")


def store_escalation(access: Access, run: Run, request: EscalationRequest) -> Escalation:
    criterion = request.resolve_criterion(list_judged_criteria(access.project, run), "this run")
    decisions, report = decide_items(load_criterion_data(run, criterion), request.target)
    return access.project.escalations.create(
        run=run,
        criterion=criterion,
        report=report.model_dump(mode="json"),
        decisions=decisions.astype(np.int8).tobytes(),
    )


def select_escalations(run: Run) -> QuerySet[Escalation]:
    return run.escalations.select_related("criterion").defer("decisions").order_by("-pk")


def serialize_escalation(escalation: Escalation) -> EscalationResponse:
    report = EscalationReport.model_validate(escalation.report)
    target = f"{report.target * 100:g}%"
    sentence = f"No part of the run can be shown to reach {target} agreement, so people decide it all."
    if chosen := report.chosen:
        sentence = (
            f"The judges may decide {chosen.coverage:.0%} of the items alone. "
            f"With 95% confidence, people would agree on at least {target} of those."
        )
    elif any((point.agreement or 0) > report.target for point in report.curve):
        sentence += " The labels so far agree more often than that on the surest items, so more may show it."
    names = ("id", "run_id", "criterion_id", "queue_id", "created_at")
    fields = dict(report) | {name: getattr(escalation, name) for name in names}
    return EscalationResponse(**fields, criterion=escalation.criterion.key, sentence=sentence)


@dataclass(frozen=True)
class EscalationDecisions:
    names: tuple[str, ...]
    ids: Ints
    codes: np.ndarray

    @classmethod
    def from_escalation(cls, escalation: Escalation) -> Self:
        ids = np.sort(np.fromiter(escalation.run.items.values_list("pk", flat=True), np.int64))
        return cls(escalation.criterion.spec.names, ids, np.frombuffer(escalation.decisions, np.int8))

    def get_item_fields(self, item_id: int) -> dict[str, Any]:
        code = self.codes[np.searchsorted(self.ids, item_id)]
        if code >= 0:
            return {"decided_by": "judges", "level": self.names[code]}
        return {"decided_by": "people" if code == ESCALATED else "labels"}


@transaction.atomic
def enqueue_escalated_items(access: Access, escalation_id: int) -> Queue:
    """Return the escalation's queue, creating it once. Its draw is not random, so estimates exclude it."""
    escalation = access.project.escalations.select_for_update().get(pk=escalation_id)
    if escalation.queue is None:
        decisions = EscalationDecisions.from_escalation(escalation)
        picks = [DrawPick(item_id) for item_id in decisions.ids[decisions.codes == ESCALATED].tolist()]
        check_queue_size(len(picks))
        draw = record_draw(access.project, picks, method=DrawMethod.PICKED)
        escalation.queue = create_queue(access, draw, find_rubric_version(escalation.criterion))
        escalation.save(update_fields=["queue"])
    return escalation.queue
