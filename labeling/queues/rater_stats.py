"""Per-rater progress and quality statistics for a queue."""

from collections import Counter, defaultdict
from math import isnan
from statistics import median

from pydantic import Field
lazy import numpy as np

from evalcore.schema import ResponseSchema
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.proportion import estimate_pass_rate
from labeling.assignments.leases import get_rater_progress
from labeling.models import AssignmentState, Queue, Rater, Ruling
lazy from labeling.queues.rater_agreement import compare_raters, load_effective_labels

type GoldAnswers = dict[tuple[int, int], tuple[int, float | None]]  # (item_id, criterion_id) -> (case_id, score)


class RaterComparison(ResponseSchema):
    criterion_id: int
    criterion: str
    agreement: IntervalEstimate = Field(description="Kappa with the others' answer, weighted on an ordinal scale.")
    leniency: IntervalEstimate = Field(description="Levels above the others' mean.")


class GoldMiss(ResponseSchema):
    item_id: int
    criterion_id: int
    criterion: str


class RaterReport(ResponseSchema):
    id: int
    name: str
    simulated: bool
    imported: bool
    done: int
    remaining: int = Field(description="Items that this rater could still lease. Raters share one pool.")
    skipped: int
    median_seconds: float | None
    not_blind: int = Field(description="Labels that are left out of agreement, leniency and gold.")
    gold: IntervalEstimate
    gold_misses: list[GoldMiss]
    criteria: list[RaterComparison]


def build_rater_reports(queue: Queue) -> list[RaterReport]:
    """Return a report for each rater with an assignment in `queue` or a label on its items."""
    labels = load_effective_labels(queue)
    comparisons = defaultdict(list)
    for rater_id, criterion, kappa, leniency in compare_raters(queue, labels):
        comparisons[rater_id].append(
            RaterComparison(criterion_id=criterion.pk, criterion=criterion.key, agreement=kappa, leniency=leniency)
        )
    rater_ids = {*labels["rater"].tolist(), *queue.assignments.values_list("rater_id", flat=True).distinct()}
    gold = _load_gold_answers(queue)
    return [
        _build_rater_report(queue, rater, labels[labels["rater"] == rater.pk], comparisons[rater.pk], gold)
        for rater in Rater.objects.filter(pk__in=rater_ids).order_by("name")
    ]


def _load_gold_answers(queue: Queue) -> GoldAnswers:
    rulings = Ruling.objects.filter(item__in=queue.items.filter(gold=True).values("item_id")).order_by("pk")
    rows = rulings.values_list("item", "criterion", "item__case", "score")
    return {(item, criterion): (case, score) for item, criterion, case, score in rows}


def _build_rater_report(
    queue: Queue, rater: Rater, labels: np.ndarray, comparisons: list[RaterComparison], gold: GoldAnswers
) -> RaterReport:
    assignments = queue.assignments.filter(rater=rater)
    durations = [seconds for seconds in assignments.values_list("seconds", flat=True) if seconds is not None]
    progress = get_rater_progress(queue, rater) if rater.user_id else None
    accuracy, misses = _score_gold_items(queue, labels[labels["blind"]], gold)
    return RaterReport(
        id=rater.pk,
        name=rater.name,
        simulated=rater.simulated,
        imported=rater.user_id is None,
        done=progress.done if progress else len(set(labels["item"].tolist())),
        remaining=progress.remaining if progress else 0,
        skipped=assignments.filter(state=AssignmentState.SKIPPED).count(),
        median_seconds=median(durations) if durations else None,
        not_blind=int((~labels["blind"]).sum()),
        gold=accuracy,
        gold_misses=misses,
        criteria=comparisons,
    )


def _score_gold_items(queue: Queue, labels: np.ndarray, gold: GoldAnswers) -> tuple[IntervalEstimate, list[GoldMiss]]:
    criterion_keys = {criterion.pk: criterion.key for criterion in queue.criteria}
    by_case: dict[int, list[bool]] = defaultdict(list)
    misses = []
    for item, criterion, score in labels[["item", "criterion", "score"]].tolist() if gold else ():
        if (item, criterion) in gold:
            case, expected = gold[item, criterion]
            by_case[case].append(is_correct := expected == (None if isnan(score) else score))
            if not is_correct:
                misses.append(GoldMiss(item_id=item, criterion_id=criterion, criterion=criterion_keys[criterion]))
    if not by_case:
        return IntervalEstimate.make_undefined("No gold item yet."), []
    return estimate_pass_rate(Counter((sum(answers), len(answers)) for answers in by_case.values())), misses
