"""Leases divide a job's calls, concurrency and budget among workers."""

import math
from datetime import timedelta
from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from model_calls.jobs.budget import CallPrice, compute_remaining_budget
from model_calls.jobs.services import JobStopCause
from model_calls.models import DailySpend, Job, JobState, Lease, PendingCall, ProviderBatch
from model_calls.providers.base import read_numeric_env
from model_calls.providers.registry import ModelName
from projects.models import Project

# Expiry uses the database clock, because workers' clocks may differ.
LEASE_DURATION = timedelta(seconds=12)


class LeaseUsage(NamedTuple):
    """The slots and budgeted calls that a worker may be using now, and so cannot release yet."""

    slot_count: int
    call_count: int


class LeaseAllocation(NamedTuple):
    slot_count: int
    call_count: int  # covered by the reserved budget, including those in flight
    #: Set if the budget is exhausted, rather than temporarily reserved by other leases.
    budget_stop: JobStopCause | None = None
    #: False if the lease is lost, or there are more workers than slots.
    is_needed: bool = True


def get_provider_concurrency_limit() -> int:
    """Return the maximum of in-flight calls for each provider, over all jobs and workers; 0 for no limit."""
    return math.ceil(read_numeric_env("EVALSITE_MAX_CONCURRENCY") or 0)


def lock_provider_jobs(job: Job) -> None:
    """Lock all jobs that share the provider's concurrency limit, in id order to prevent deadlock."""
    if get_provider_concurrency_limit() and job.model.is_metered:
        jobs = Job.objects.filter(Q(provider=job.provider, state=JobState.RUNNING) | Q(pk=job.pk))
        list(jobs.select_for_update(no_key=True).order_by("pk").values_list("pk"))


def get_live_leases() -> QuerySet[Lease]:
    return Lease.objects.filter(expires_at__gt=Now())


def get_unclaimed_calls(job: Job) -> QuerySet[PendingCall]:
    return PendingCall.objects.filter(job=job, lease_id=0, batch_id=0).order_by("id")


class LeaseManager:
    """One worker's lease on `job`. Call every method in a transaction that has locked the job."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.lease_id = Lease.objects.create(job=job, expires_at=Now() + LEASE_DURATION).pk

    def renew_lease(
        self, max_concurrency: int, usage: LeaseUsage, requested_count: int, price: CallPrice, spend: DailySpend
    ) -> LeaseAllocation:
        """Reserve a fair share of slots, and budget for `requested_count` calls. A lost lease gets nothing."""
        job = self.job
        other_leases = list(
            get_live_leases()
            .exclude(pk=self.lease_id)
            .annotate(project_id=F("job__project_id"), provider=F("job__provider"))
        )
        job_leases = [lease for lease in other_leases if lease.job_id == job.pk]
        shares = [self._compute_slot_share(max_concurrency, job_leases)]
        if (limit := get_provider_concurrency_limit()) and job.model.is_metered:
            provider_leases = [lease for lease in other_leases if lease.provider == job.provider]
            shares.append(self._compute_slot_share(limit, provider_leases))
        fair_share, slot_count = map(min, zip(*shares, strict=True))
        project_leases = [lease for lease in other_leases if lease.project_id == job.project_id]
        call_count, budget_stop = self._count_affordable_calls(requested_count, price, spend, project_leases)
        renewed = Lease.objects.filter(pk=self.lease_id).update(
            expires_at=Now() + LEASE_DURATION,
            slots=max(slot_count, usage.slot_count),
            **price.build_reservation(max(call_count, usage.call_count)),
        )
        if not renewed:
            return LeaseAllocation(0, 0, is_needed=False)
        return LeaseAllocation(slot_count, call_count, budget_stop, fair_share > 0)

    def claim_calls(self, count: int) -> list[PendingCall]:
        calls = list(get_unclaimed_calls(self.job)[:count])
        if calls:
            get_unclaimed_calls(self.job).filter(id__lte=calls[-1].pk).update(lease_id=self.lease_id)
        return calls

    def reclaim_expired_leases(self) -> None:
        """Delete the job's other expired leases, and requeue every call whose lease no longer exists."""
        Lease.objects.filter(job=self.job, expires_at__lte=Now()).exclude(pk=self.lease_id).delete()
        leased = PendingCall.objects.filter(job=self.job, lease_id__gt=0)
        leased.exclude(lease_id__in=self.job.leases.values("pk")).update(lease_id=0)

    def release_lease(self) -> None:
        Lease.objects.filter(pk=self.lease_id).delete()
        self.reclaim_expired_leases()

    def _compute_slot_share(self, limit: int, other_leases: list) -> tuple[int, int]:
        """Return this lease's fair share of `limit`, and the part of it that `other_leases` have released."""
        quotient, remainder = divmod(limit, len(other_leases) + 1)
        fair_share = quotient + (sum(lease.pk < self.lease_id for lease in other_leases) < remainder)
        return fair_share, max(min(fair_share, limit - sum(lease.slots for lease in other_leases)), 0)

    def _count_affordable_calls(
        self, requested_count: int, price: CallPrice, spend: DailySpend, other_leases: list
    ) -> tuple[int, JobStopCause | None]:
        if not self.job.model.is_metered:
            return requested_count, None
        project = Project.objects.get(pk=self.job.project_id)
        batches: list = list(ProviderBatch.objects.filter(job__project_id=self.job.project_id))
        reserving = [lease for lease in other_leases if lease.reserved_usd or lease.reserved_calls]
        total_budget = compute_remaining_budget(self.job, price, spend, project, batches)
        unreserved_budget = compute_remaining_budget(self.job, price, spend, project, batches + reserving)
        # One job must not reserve the whole day's budget while another waits.
        metered_count = 1 + sum(ModelName(lease.provider).is_metered for lease in other_leases)
        share = max(total_budget.call_count / metered_count, 1)
        call_count = math.floor(min(requested_count, unreserved_budget.call_count, share))
        return call_count, total_budget.stop_cause if total_budget.call_count < 1 else None
