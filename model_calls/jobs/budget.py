"""Job and daily budgets. A call starts only after its worst-case cost has been reserved."""

import math
from typing import NamedTuple

from django.utils import timezone

from evalcore.formatting import format_usd
from model_calls.jobs.call_state import UsageTotals
from model_calls.jobs.services import JobStopCause
from model_calls.models import DailySpend, Job, Lease, ProviderBatch, StoppedBy
from model_calls.providers.prices import find_price
from projects.models import Project


class RemainingBudget(NamedTuple):
    """The number of further calls that a budget covers, and the stop cause once it covers none."""

    call_count: float
    stop_cause: JobStopCause | None = None


class CallPrice(NamedTuple):
    """The worst-case charge of one more call: in USD, and against the limit on unpriced calls."""

    usd: float
    is_unpriced: bool

    def build_reservation(self, call_count: int) -> dict[str, float]:
        return {"reserved_usd": call_count * self.usd, "reserved_calls": call_count * self.is_unpriced}


def get_daily_spend(project: Project) -> DailySpend:
    return DailySpend.objects.filter(project=project, day=timezone.now().date()).first() or DailySpend()


def record_spend(job: Job, totals: UsageTotals) -> DailySpend:
    """Add `totals` to today's `DailySpend`. Its row lock serializes the project's reservations."""
    today = timezone.now().date()
    spend, _ = DailySpend.objects.select_for_update().get_or_create(project_id=job.project_id, day=today)
    if totals.charge_count:
        spend.usd += totals.usd + totals.unconfirmed_usd
        spend.unpriced_calls += totals.unpriced_count
        spend.save(update_fields=["usd", "unpriced_calls"])
    return spend


def get_call_price(job: Job, max_cost_usd: float) -> CallPrice:
    """`max_cost_usd` is the highest worst-case cost among the next calls."""
    return CallPrice(max_cost_usd, bool(job.unpriced_response_count) or find_price(job.model) is None)


def compute_remaining_budget(
    job: Job, price: CallPrice, spend: DailySpend, project: Project, reservations: list[Lease | ProviderBatch]
) -> RemainingBudget:
    """Return the tightest budget, after subtracting the project's `reservations`."""
    budgets = [RemainingBudget(math.inf)]
    reason = f"does not cover another call, which could cost {format_usd(price.usd)}"
    if price.usd:
        daily_usd = float(project.daily_budget_usd)
        remaining = daily_usd - spend.usd - sum(reservation.reserved_usd for reservation in reservations)
        stop_cause = _build_daily_budget_stop(f"{daily_usd:g} USD {reason}")
        budgets.append(RemainingBudget(_count_affordable_calls(remaining, price), stop_cause))
    if price.usd and job.budget_usd is not None:
        reserved = sum(reservation.reserved_usd for reservation in reservations if reservation.job_id == job.pk)
        call_count = _count_affordable_calls(job.budget_usd - job.used_usd - reserved, price)
        message = f"This run's budget of {job.budget_usd:g} USD {reason}. Raise it to continue."
        budgets.append(RemainingBudget(call_count, JobStopCause(StoppedBy.RUN_BUDGET, message)))
    if price.is_unpriced:
        limit = project.daily_unpriced_calls
        remaining = limit - spend.unpriced_calls - sum(reservation.reserved_calls for reservation in reservations)
        stop_cause = _build_daily_budget_stop(f"{limit:,} calls of unknown price is used up")
        budgets.append(RemainingBudget(max(remaining, 0), stop_cause))
    return min(budgets, key=lambda budget: budget.call_count)


def _count_affordable_calls(usd: float, price: CallPrice) -> float:
    # Without rounding, floating-point error would exclude the last affordable call.
    return max(round(usd / price.usd, 6), 0)


def _build_daily_budget_stop(reason: str) -> JobStopCause:
    advice = "Resume tomorrow (UTC) or once other runs and batches have ended, or have an owner raise it in Settings."
    return JobStopCause(StoppedBy.DAILY_BUDGET, f"The project's daily budget of {reason}. {advice}")
