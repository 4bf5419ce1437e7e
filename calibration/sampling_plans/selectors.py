"""A plan's status: its rounds, skipped items and recommendation."""

from datetime import datetime

import numpy as np
from pydantic import Field

from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.estimators import estimate_criterion
from calibration.estimates.result_cache import CacheKeyBuilder, get_or_compute_results
from calibration.estimates.schemas import CriterionEstimate
from calibration.estimates.selectors import load_criterion_data
from calibration.models import SamplingPlan
from calibration.sampling_plans.round_sizes import (
    PlanRecommendation,
    PlanState,
    choose_next_round,
    is_limited_by_missing,
)
from cases.holdout import build_viewable_filter
from evalcore.schema import ResponseSchema, compute_digest
from evalcore.stats.aggregation import Flags
from labeling.models import Assignment, AssignmentState, DrawItem, Queue
from projects.access import Access


class PlanSummary(ResponseSchema):
    id: int
    run_id: int
    criterion: str
    criterion_id: int
    margin: float | None
    labels: int | None
    created_at: datetime


class SkippedItem(ResponseSchema):
    item_id: int
    output_id: str | None = Field(description="Null, like the reason, for an unopened holdout case.")
    reason: str | None


class PlanRound(ResponseSchema):
    queue_id: int
    drawn: int
    labelled: int
    waiting: int
    skipped: list[SkippedItem] = Field(
        description="With no label from anyone. The interval allows them any score until they are settled."
    )


class PlanStatus(PlanSummary):
    state: PlanState
    advice: str
    next_round: int = Field(description="How many items the next round would draw.")
    rounds: list[PlanRound]
    estimate: CriterionEstimate | None = Field(description="Null while a round is being labelled.")


class PlanForecast(ResponseSchema):
    advice: PlanRecommendation
    estimate: CriterionEstimate | None = None


def summarize_plan(plan: SamplingPlan) -> PlanSummary:
    fields = {name: getattr(plan, name) for name in PlanSummary.model_fields}
    return PlanSummary(**fields | {"criterion": plan.criterion.key})


def get_plan_status(access: Access, plan: SamplingPlan) -> PlanStatus:
    rounds = list_plan_rounds(access, plan)

    def compute_forecast(_: list[int]) -> dict[int, PlanForecast]:
        data = load_criterion_data(plan.run, plan.criterion)
        recommendation = get_recommendation(plan, data, rounds)
        return {plan.pk: PlanForecast(advice=recommendation, estimate=estimate_criterion(data))}

    forecast = PlanForecast(advice=PlanRecommendation(PlanState.LABELLING))
    if not any(each.waiting for each in rounds):
        erased = plan.run.items.filter(erased=True).count()
        run_key = CacheKeyBuilder(plan.project).build_key(plan.run)
        key = compute_digest([run_key, erased, [each.labelled for each in rounds]])
        [forecast] = get_or_compute_results(PlanForecast, "plan", plan.run, key, [plan.pk], compute_forecast)
    recommendation = forecast.advice
    return PlanStatus(
        **dict(summarize_plan(plan)),
        state=recommendation.state,
        advice=_describe_recommendation(plan, recommendation, sum(each.waiting for each in rounds)),
        next_round=recommendation.count,
        rounds=rounds,
        estimate=forecast.estimate,
    )


def list_plan_rounds(access: Access, plan: SamplingPlan) -> list[PlanRound]:
    return [_summarize_round(access, queue) for queue in plan.rounds.order_by("pk")] if plan.pk else []


def get_recommendation(plan: SamplingPlan, data: EstimationData, rounds: list[PlanRound]) -> PlanRecommendation:
    budget = None if plan.labels is None else plan.labels - sum(each.labelled for each in rounds)
    frame_size = int(build_sampling_frame(plan, data).sum())
    recommendation = choose_next_round(data, plan.margin, budget, frame_size)
    is_unsettled = recommendation.state is not PlanState.REACHED and any(each.skipped for each in rounds)
    if is_unsettled and plan.margin and is_limited_by_missing(data, plan.margin):
        # `count` is kept, since a skipped item may have no one who can settle it blind.
        return PlanRecommendation(PlanState.SETTLE_SKIPPED, recommendation.count)
    return recommendation


def build_sampling_frame(plan: SamplingPlan, data: EstimationData) -> Flags:
    """Flag the items eligible for the next round: not erased, not blind-labelled and not yet drawn by `plan`."""
    drawn = DrawItem.objects.filter(draw__queues__sampling_plans=plan.pk or 0)
    drawn_ids = drawn.values_list("item", flat=True)
    erased = plan.run.items.filter(erased=True).values_list("pk", flat=True)
    return ~data.blind.labelled & ~data.inapplicable & ~np.isin(data.evidence.items.id, [*drawn_ids, *erased])


def describe_goal(plan: SamplingPlan) -> str:
    goals = [plan.margin and _format_margin(plan), plan.labels and f"{plan.labels:,} labels"]
    return ", or at most ".join(goal for goal in goals if goal)


def _format_margin(plan: SamplingPlan) -> str:
    scale = plan.criterion.spec.scale
    return f"±{(plan.margin or 0) * scale.difference_factor:g} {scale.difference_unit}".rstrip()


def _summarize_round(access: Access, queue: Queue) -> PlanRound:
    queue_items = list(queue.items.values_list("pk", "slot_count", "unfilled_slot_count"))
    unlabelled_ids = {pk for pk, slot_count, unfilled_count in queue_items if unfilled_count == slot_count}
    skips = Assignment.objects.filter(queue=queue, state=AssignmentState.SKIPPED).order_by("pk")
    viewable = skips.filter(build_viewable_filter(access, "queue_item__item__case__"))
    viewable_ids = set(viewable.values_list("queue_item", flat=True))
    rows = skips.values_list("queue_item", "queue_item__item", "queue_item__item__key", "skip_reason")
    skipped = {
        queue_item_id: SkippedItem(item_id=item_id, output_id=key, reason=reason)
        if queue_item_id in viewable_ids
        else SkippedItem(item_id=item_id, output_id=None, reason=None)
        for queue_item_id, item_id, key, reason in rows
        if queue_item_id in unlabelled_ids
    }
    return PlanRound(
        queue_id=queue.pk,
        drawn=len(queue_items),
        labelled=len(queue_items) - len(unlabelled_ids),
        waiting=0 if queue.closed else len(unlabelled_ids) - len(skipped),
        skipped=list(skipped.values()),
    )


def _describe_recommendation(plan: SamplingPlan, recommendation: PlanRecommendation, pending_count: int) -> str:
    margin, more = _format_margin(plan), recommendation.more
    forecast = f"About {more:,} more labels should reach {margin}. " if more else ""
    return {
        PlanState.LABELLING: f"This round has {pending_count:,} item{'s' * (pending_count != 1)} left to label.",
        PlanState.NEXT_ROUND: f"{forecast}Draw the next {recommendation.count:,}.",
        PlanState.SETTLE_SKIPPED: f"Settle the skipped items: they keep the interval wider than {margin}.",
        PlanState.REACHED: f"Stop: the estimate is within {margin}.",
        PlanState.SPENT: f"Stop: the {plan.labels or 0:,} labels are spent.",
        PlanState.OUT_OF_REACH: f"Stop: even a label on every item would not reach {margin}. "
        "The interval is for cases like these, and the run has too few of them. Add cases, or allow a wider margin.",
        PlanState.NOTHING_LEFT: "Stop: every item has been labelled or drawn.",
    }[recommendation.state]
