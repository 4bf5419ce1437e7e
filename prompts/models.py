"""Prompt versions, generations and reviews.

Each generation step's request and reply is a `model_calls.Call` whose `subject` is the variant id.
"""

from functools import cached_property

from django.db import models

from cases.models import Case, DatasetVersion, Run
from model_calls.models import Job, JobState
from model_calls.providers.prices import sum_costs
from model_calls.templating import PromptSpec
from projects.fields import OrderedJSONField
from projects.models import Project, User


class PromptVersion(models.Model):
    """An immutable version of a named prompt. An edit creates the next `number`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="prompt_versions")
    name = models.CharField(max_length=100)
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    content = OrderedJSONField()
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name", "number"], name="prompt_by_number"),
            models.UniqueConstraint(fields=["project", "name", "digest"], name="prompt_by_content"),
        ]

    @cached_property
    def spec(self) -> PromptSpec:
        return PromptSpec.parse({"name": self.name, **self.content})


class Generation(models.Model):
    """Runs each variant on each case with one model. Its outputs are stored as a run when its last call ends."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="generations")
    job = models.OneToOneField(Job, models.CASCADE, related_name="generation")
    # Evaluates the `judge` assertions. It starts when `job` is done.
    assertion_job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="generation")
    dataset_version = models.ForeignKey(DatasetVersion, models.CASCADE, related_name="generations")
    name = models.CharField(max_length=200)
    details = OrderedJSONField()  # the `RunDetails` other than `name`
    split = models.CharField(max_length=7)  # dev, holdout or all
    repeats = models.PositiveSmallIntegerField()
    effort = models.CharField(max_length=10, blank=True)
    max_tokens = models.PositiveIntegerField()
    judge_model = models.CharField(max_length=200, blank=True)  # empty if no assertion is evaluated
    case_count = models.PositiveIntegerField()
    size = models.PositiveIntegerField()  # the expected output count
    has_uploaded_cases = models.BooleanField()  # `created_by` uploaded the cases, and may see the holdout
    ended = models.BooleanField(default=False)  # `run` is null if all calls failed or a check timed out
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def jobs(self) -> list[Job]:
        return [self.job, self.assertion_job] if self.assertion_job else [self.job]

    @property
    def current_job(self) -> Job:
        return self.jobs[-1]

    @property
    def cost_usd(self) -> float | None:
        return sum_costs(job.cost_usd for job in self.jobs)

    @property
    def state(self) -> str:
        if self.ended:
            return "done" if self.run_id else "failed"
        return JobState.RUNNING if self.current_job.state == JobState.DONE else self.current_job.state


def get_generation_jobs(generations: models.QuerySet[Generation]) -> models.QuerySet[Job]:
    """Return both jobs of each generation. Their calls store output text, so erasure must include them."""
    is_output_job = models.Q(pk__in=generations.values("job"))
    return Job.objects.filter(is_output_job | models.Q(pk__in=generations.values("assertion_job")))


class Variant(models.Model):
    """`key` is the `system` of its outputs."""

    generation = models.ForeignKey(Generation, models.CASCADE, related_name="variants")
    key = models.CharField(max_length=100)
    prompt = models.ForeignKey(PromptVersion, models.RESTRICT, related_name="variants")
    totals = OrderedJSONField(default=dict)  # a `VariantTotals`, set when the generation ends

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["generation", "key"], name="variant_by_key")]


class SavedVariant(models.Model):
    """A variant as last saved in the prompt editor. Each save replaces the rows of its project and dataset."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="saved_variants")
    dataset = models.ForeignKey("cases.Dataset", models.CASCADE, null=True, related_name="+")
    key = models.CharField(max_length=100)
    prompt = models.ForeignKey(PromptVersion, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)


class PendingOutput(models.Model):
    """An output whose run is not stored yet. It has the fields of `Output`, so templates can render either."""

    generation = models.ForeignKey(Generation, models.CASCADE, related_name="pending_outputs")
    case = models.ForeignKey(Case, models.CASCADE, related_name="+")
    key = models.CharField(max_length=200)
    repeat = models.PositiveSmallIntegerField()
    system = models.CharField(max_length=100)
    passed = models.BooleanField(null=True)
    error = models.TextField(blank=True)
    checks = OrderedJSONField(default=list)
    text = models.TextField(blank=True)
    title = models.TextField(null=True)  # noqa: DJ001 - an empty title is data
    body = models.TextField(null=True)  # noqa: DJ001


class AssertionResult(models.Model):
    """The judge model's answer to a `judge` assertion. It is a soft score, excluded from the pass rate."""

    variant = models.ForeignKey(Variant, models.CASCADE, related_name="answers")
    case = models.ForeignKey(Case, models.CASCADE, related_name="+")
    repeat = models.PositiveSmallIntegerField()
    position = models.PositiveSmallIntegerField()  # the index in `case.assertions`
    yes = models.BooleanField(null=True)  # null if the call failed; `reason` is then the error
    reason = models.TextField(blank=True)


class PromptReview(models.Model):
    """The input of a prompt review. Its results are the replies of the calls of `job`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="reviews")
    job = models.OneToOneField(Job, models.CASCADE, related_name="review")
    digest = models.CharField(max_length=64)
    base = models.CharField(max_length=200)
    head = models.CharField(max_length=200)
    suites = OrderedJSONField()  # serialized `ReviewSuite`s
    unaffected = OrderedJSONField()
    limited_by = models.TextField(blank=True)  # the message of the budget that limits it, if any
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
