"""The engine's tables: jobs with their pending and completed calls, daily spend, and workers."""

from functools import cached_property

from django.db import models

from model_calls.providers.registry import ModelName
from projects.fields import OrderedJSONField
from projects.models import Project


class JobState(models.TextChoices):
    RUNNING = "running"
    STOPPED = "stopped"
    CANCELLED = "cancelled"
    DONE = "done"


class StoppedBy(models.TextChoices):
    RUN_BUDGET = "run_budget"
    DAILY_BUDGET = "daily_budget"
    PROVIDER = "provider"  # unavailable, rejecting the account, unconfigured, or barred by privacy
    FAULT = "fault"  # an internal or configuration error


class Job(models.Model):
    """Calls to one model for one purpose. Lock this row before changing the job's calls or totals."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=20)  # a key of settings.CALL_KINDS
    provider = models.CharField(max_length=20)
    model_id = models.CharField(max_length=200, blank=True)
    state = models.CharField(max_length=10, choices=JobState, default=JobState.RUNNING, db_index=True)
    stopped_by = models.CharField(max_length=20, choices=StoppedBy, blank=True)
    reason = models.TextField(blank=True)  # the message for `stopped_by`
    concurrency = models.PositiveIntegerField(null=True)
    budget_usd = models.FloatField(null=True)
    use_cache = models.BooleanField(default=True)
    use_batches = models.BooleanField(default=False)
    # The request fields that all calls have in common. A call stores only its overrides.
    shared = OrderedJSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)

    total = models.PositiveIntegerField(default=0)
    succeeded = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    cached = models.PositiveIntegerField(default=0)  # counted in `succeeded` too
    response_count = models.PositiveIntegerField(default=0)  # billed responses, including retries
    unpriced_response_count = models.PositiveIntegerField(default=0)
    spent_usd = models.FloatField(default=0)
    unconfirmed_usd = models.FloatField(default=0)  # worst case of the attempts whose cost is unknown
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    timed_calls = models.PositiveIntegerField(default=0)
    total_latency_ms = models.BigIntegerField(default=0)

    @cached_property
    def model(self) -> ModelName:
        return ModelName(self.provider, self.model_id)

    @property
    def pending(self) -> int:
        return self.total - self.succeeded - self.failed

    @property
    def cost_usd(self) -> float | None:
        """Includes `unconfirmed_usd`, so that the cost shown is what the budgets count."""
        return None if self.unpriced_response_count else self.used_usd

    @property
    def used_usd(self) -> float:
        """The amount that counts against budgets."""
        return self.spent_usd + self.unconfirmed_usd

    @property
    def mean_latency_ms(self) -> float | None:
        return self.total_latency_ms / self.timed_calls if self.timed_calls else None


class Lease(models.Model):
    """A worker's expiring claim on some of a job's calls, with its share of concurrency and budget."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="leases")
    slots = models.PositiveIntegerField(default=0)
    reserved_usd = models.FloatField(default=0)
    reserved_calls = models.PositiveIntegerField(default=0)  # of unknown price
    expires_at = models.DateTimeField()


class ProviderBatch(models.Model):
    """Committed before the batch is submitted, so that a crash cannot cause a second submission."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="batches")
    tag = models.CharField(max_length=32)  # the prefix of each request id
    remote_id = models.CharField(max_length=200, blank=True)  # empty until the provider has confirmed it
    size = models.PositiveIntegerField()
    reserved_usd = models.FloatField(default=0)
    reserved_calls = models.PositiveIntegerField(default=0)  # of unknown price
    cancelled = models.BooleanField(default=False)
    blocks_dispatch = models.BooleanField(default=False)  # it has reserved all of the budget
    created_at = models.DateTimeField(auto_now_add=True)
    next_poll_at = models.DateTimeField()


class AbstractCall(models.Model):
    """The fields of `CallKey`. The ids are not foreign keys, because their tables belong to higher layers."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="%(class)ss", db_index=False)
    subject = models.BigIntegerField()
    case_id = models.BigIntegerField(null=True)  # the case whose text it contains, for erasure
    sample = models.PositiveIntegerField(default=0)
    step = models.CharField(max_length=200, blank=True)

    class Meta:
        abstract = True


class PendingCall(AbstractCall):
    """The transaction that deletes this row stores its result, so each result is stored exactly once."""

    # Not foreign keys, and 0 rather than null, so that one index yields the unclaimed calls in order.
    lease_id = models.BigIntegerField(default=0)
    batch_id = models.BigIntegerField(default=0)
    # `CallState.dump_retry_state` from earlier batches. Calls outside batches keep it in memory.
    retry_state = OrderedJSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["job", "lease_id", "batch_id", "id"], name="pending_by_holder")]


class Call(AbstractCall):
    """A completed call. `cause` is its `CallErrorCode`, or empty if it succeeded."""

    # The cache key; empty for a cache hit. Calls with a `digest` and no `cause` form the cache.
    digest = models.CharField(max_length=32, blank=True)
    cause = models.CharField(max_length=20, blank=True)
    retried = models.BooleanField(default=False)
    cached = models.BooleanField(default=False)
    attempts = models.PositiveIntegerField(default=0)
    reported_model = models.CharField(max_length=200, blank=True)
    stop_reason = models.CharField(max_length=50, blank=True)
    input_tokens = models.PositiveIntegerField(default=0)  # cached prefixes included
    cache_read_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)
    cost_usd = models.FloatField(null=True)  # of every attempt; null where the price is unknown
    latency_ms = models.PositiveIntegerField(null=True)  # of the last attempt
    ended_at = models.DateTimeField(auto_now_add=True)
    error = models.TextField(blank=True)
    earlier_errors = models.TextField(blank=True)  # a line for each attempt before the last
    request = OrderedJSONField(null=True)  # overrides `job.shared`; null once erased
    reply = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["job", "cause"], name="call_by_job"),
            models.Index(fields=["digest"], name="call_by_digest"),
            models.Index(fields=["case_id"], name="call_by_case"),
        ]


class DailySpend(models.Model):
    """A project's spend on one UTC day. It is separate from calls, so deleting a run refunds no budget."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="spending", db_index=False)
    day = models.DateField()
    usd = models.FloatField(default=0)
    unpriced_calls = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "day"], name="spend_by_day")]


class Worker(models.Model):
    """A worker process. It is live while its heartbeat updates `seen_at`."""

    name = models.CharField(max_length=200, unique=True)
    providers = OrderedJSONField(default=list)
    seen_at = models.DateTimeField()


class PeriodicTaskSchedule(models.Model):
    """When a periodic task is next due. The worker that advances `due_at` runs the task."""

    task = models.CharField(max_length=200, unique=True)
    due_at = models.DateTimeField()
