"""Partition a run's items between the judges and raters. Imports no Django."""

import numpy as np
from pydantic import Field

from calibration.estimates.estimands import is_simulated
from calibration.estimates.estimation_data import EstimationData
from evalcore.errors import InputError
from evalcore.schema import ResponseSchema
from evalcore.stats.aggregation import Ints
from evalcore.stats.escalation import ItemPartition, choose_held_out_rows, partition_items
from evalcore.stats.features import concatenate_features
from evalcore.stats.round_weights import MAX_COVERAGE_GAP

MIN_LABEL_COUNT = 30
ESCALATED, LABELLED = -1, -2


class CoveragePoint(ResponseSchema):
    """The items about which the judges are most confident, up to some share of the run."""

    coverage: float
    items: int
    labels: int = Field(description="Held-out labels among them.")
    agreement: float | None = Field(description="With those labels.")
    at_least: float = Field(description="The 95% lower bound of agreement on all these items.")


class EscalationReport(ResponseSchema):
    target: float
    judges: list[str]
    simulated: bool
    items: int
    fitted_on: int
    held_out: int
    chosen: CoveragePoint | None = Field(description="Null where no set of items could be shown to meet the target.")
    curve: list[CoveragePoint]
    alone: int = Field(description="Unlabelled items that the judges decide.")
    for_people: int
    labelled: int = Field(description="Items that people have already decided.")


def partition_run(data: EstimationData, target: float) -> tuple[ItemPartition, int, int]:
    """Return the partition, the number of training labels and the number of held-out labels."""
    sample = data.get_sample(data.estimands[0])
    if not data.predictors:
        raise InputError("No judge has scored the whole run yet.")
    if sample is None or len(sample.rows) < MIN_LABEL_COUNT:
        cause = data.unusable_reason or f"there are only {len(sample.rows if sample else ())}"
        raise InputError(f"A guarantee needs at least {MIN_LABEL_COUNT} labels on a random sample, but {cause}.")
    if sample.uncovered_share > MAX_COVERAGE_GAP:
        raise InputError(
            f"The sample does not cover {sample.uncovered_share:.0%} of the items. Label a sample of the whole run."
        )
    # A missing item has no answer to agree with, so it counts as a judge error.
    sample = sample.impute_missing(np.nan)
    first_draw = data.rounds[0].rows if data.rounds else sample.rows
    held_out_rows = choose_held_out_rows(sample.rows, sample.weights, data.size, first_draw)
    answers = data.blind.answer
    has_answer = data.blind.labelled | data.inapplicable | data.evidence.is_missing
    fit_rows = np.setdiff1d(np.flatnonzero(has_answer), held_out_rows)
    features = concatenate_features([data.get_features(estimand) for estimand in data.estimands])
    if answers[fit_rows].any(axis=0).sum() < 2 or not len(features.prior_shares):
        raise InputError(
            "People or the judges gave nearly every item the same level, so items cannot be ranked by "
            "confidence. Label more items, including some at another level."
        )
    judged = np.any([judge.scored for judge in data.predictors], axis=0)
    partition = partition_items(features, answers, fit_rows, held_out_rows, judged, target)
    return partition, len(fit_rows), len(held_out_rows)


def decide_items(data: EstimationData, target: float) -> tuple[Ints, EscalationReport]:
    """Return each item's decision (a level index, `ESCALATED` or `LABELLED`), and the report."""
    partition, fitted_on, held_out = partition_run(data, target)
    decisions = np.where(partition.is_automated, partition.levels, ESCALATED)
    decisions[data.answered] = LABELLED
    curve = [CoveragePoint(coverage=each.items / data.size, **vars(each)) for each in partition.confidence_sets]
    return decisions, EscalationReport(
        target=target,
        judges=[judge.title for judge in data.predictors],
        simulated=is_simulated(data.evidence),
        items=data.size,
        fitted_on=fitted_on,
        held_out=held_out,
        chosen=curve[partition.confidence_sets.index(partition.chosen)] if partition.chosen else None,
        curve=curve,
        alone=(decisions >= 0).sum(),
        for_people=(decisions == ESCALATED).sum(),
        labelled=data.answered.sum(),
    )
