"""Start a plan, and draw its rounds."""

import secrets
from typing import Self

import numpy as np
from django.db import transaction
from pydantic import Field, model_validator

from calibration.estimates.estimands import Estimand
from calibration.estimates.lookups import CriterionChoice, find_rubric_version, list_judged_criteria
from calibration.estimates.selectors import load_criterion_data
from calibration.models import SamplingPlan
from calibration.sampling_plans.round_sizes import STRATA, draw_next_items
from calibration.sampling_plans.selectors import (
    build_sampling_frame,
    get_plan_status,
    get_recommendation,
    list_plan_rounds,
)
from cases.models import Run
from evalcore.errors import ConflictError, InputError, Problem
from labeling.draws import DrawPick, record_draw
from labeling.models import DrawMethod
from labeling.queues.services import MAX_QUEUE_SIZE, create_queue
from projects.access import Access


class PlanGoal(CriterionChoice):
    margin: float | None = Field(None, gt=0, description="In the scale's units: 0.03 is 3 points of a share.")
    labels: int | None = Field(None, ge=1, le=MAX_QUEUE_SIZE, description="The most items to have labelled.")
    raters_per_item: int = Field(1, ge=1, le=100)
    seed: int | None = Field(None, ge=0, lt=2**53)

    @model_validator(mode="after")
    def _validate_goal(self) -> Self:
        if self.margin is None and self.labels is None:
            raise ValueError("at least one of margin and labels is required")
        return self


def start_plan(access: Access, run: Run, goal: PlanGoal) -> SamplingPlan:
    """Store the plan and queue its first round, unless the run's labels already meet the goal."""
    criterion = goal.resolve_criterion(list_judged_criteria(access.project, run), "this run")
    if goal.margin and goal.margin >= (half := Estimand(criterion.spec).span / 2):
        message = f"must be less than half the scale, {half:g}. For 3 points of a share, write 0.03"
        raise InputError(Problem(message, field="margin"))
    plan = SamplingPlan(
        project=access.project,
        run=run,
        criterion=criterion,
        seed=secrets.randbits(31) if goal.seed is None else goal.seed,
        **goal.model_dump(include={"margin", "labels", "raters_per_item"}),
    )
    if not _try_draw_round(access, plan):
        plan.save()
    return plan


def draw_round(access: Access, plan: SamplingPlan) -> None:
    if not _try_draw_round(access, plan):
        raise ConflictError(f"There is no round to draw. {get_plan_status(access, plan).advice}")


def _try_draw_round(access: Access, plan: SamplingPlan) -> bool:
    rounds = list_plan_rounds(access, plan)
    if any(each.waiting for each in rounds):
        return False
    data = load_criterion_data(plan.run, plan.criterion)
    recommendation = get_recommendation(plan, data, rounds)
    if not recommendation.count:
        return False
    frame, ids, seed = build_sampling_frame(plan, data), data.evidence.items.id, plan.seed + len(rounds)
    count = min(recommendation.count, MAX_QUEUE_SIZE)
    picks = draw_next_items(data, frame, count, np.random.default_rng(seed))
    chosen = zip(ids[picks.rows].tolist(), picks.probabilities.tolist(), picks.strata, strict=True)
    with transaction.atomic():
        # Saving locks the row, so that concurrent requests cannot draw two rounds.
        plan.save()
        if plan.rounds.count() != len(rounds):
            return False
        draw = record_draw(
            access.project,
            [DrawPick(item_id, probability, STRATA[stratum]) for item_id, probability, stratum in chosen],
            method=DrawMethod.STRATIFIED,
            seed=seed,
            population_ids=ids[frame].tolist(),
        )
        rubric = find_rubric_version(plan.criterion)
        plan.rounds.add(create_queue(access, draw, rubric, raters_per_item=plan.raters_per_item))
    return True
