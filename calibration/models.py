from django.db import models

from cases.models import Run
from judging.models import JudgeRun, JudgeVersion, JudgmentSet
from labeling.models import Queue
from model_calls.models import Job
from projects.fields import OrderedJSONField
from projects.models import Project, User
from rubrics.models import Criterion


class FrozenVerdict(models.Model):
    """A verdict with a snapshot of its evidence. Later labels and deleted runs or judges do not affect it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="frozen_verdicts")
    version = models.ForeignKey(JudgeVersion, models.SET_NULL, null=True, related_name="frozen_verdicts")
    criterion = models.ForeignKey(Criterion, models.SET_NULL, null=True, related_name="+")
    version_digest = models.CharField(max_length=64)
    method = models.TextField()
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    standard = OrderedJSONField()
    result = OrderedJSONField()
    raters = OrderedJSONField()
    evidence = OrderedJSONField()  # ids and scores only, no output text


class DriftMonitor(models.Model):
    """The fixed item set and the schedule of a judge version's drift checks."""

    version = models.OneToOneField(JudgeVersion, models.CASCADE, related_name="drift_monitor")
    every_days = models.PositiveIntegerField(null=True)  # null means on demand only
    started_at = models.DateTimeField(null=True)  # of the latest attempted check
    failure = models.TextField(blank=True)  # why the latest scheduled check could not start
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    item_ids = OrderedJSONField()


class DriftResult(models.Model):
    """The result of one drift check on one criterion, computed with the labels available then."""

    judge_run = models.ForeignKey(JudgeRun, models.CASCADE, related_name="drift_results")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+")
    reported_model = models.CharField(max_length=200, blank=True)
    dropped = models.BooleanField()
    # The check reinstates a withdrawn verdict: kappa recovered, or the check alone is trusted.
    restores = models.BooleanField()
    errors = models.PositiveIntegerField()
    kappa = OrderedJSONField()
    baseline = OrderedJSONField()
    change = OrderedJSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["judge_run", "criterion"], name="one_drift_result")]


class CachedResult(models.Model):
    """An expensive result for a run, valid while `digest` equals the current cache key."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="cached_results", db_index=False)
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64)
    content = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="cached_result_by_name")]


class ItemArrayCache(models.Model):
    """A run's items as serialized arrays. It can be rebuilt from the rows at any time."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="item_array_cache")
    cache_version = models.CharField(max_length=64)
    content = models.BinaryField()


class JudgmentArrayCache(models.Model):
    """A judgment set as serialized arrays, as of `revision`."""

    judgments = models.OneToOneField(JudgmentSet, models.CASCADE, primary_key=True, related_name="array_cache")
    cache_version = models.CharField(max_length=64)
    revision = models.PositiveBigIntegerField()
    last_id = models.PositiveBigIntegerField()  # the highest judgment id in `content`
    content = models.BinaryField()


class AbstractCriterionRecord(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="%(class)ss")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True


class SamplingPlan(AbstractCriterionRecord):
    """Labels one run in rounds, until the interval's half-width is within `margin` or `labels` is reached."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="sampling_plans")
    margin = models.FloatField(null=True)  # in the scale's own units
    labels = models.PositiveIntegerField(null=True)
    raters_per_item = models.PositiveSmallIntegerField()
    seed = models.BigIntegerField()
    rounds = models.ManyToManyField(Queue, related_name="sampling_plans")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(margin__isnull=False) | models.Q(labels__isnull=False), name="plan_has_a_goal"
            )
        ]


class ScoreMap(AbstractCriterionRecord):
    """A fitted map from judge scores to the human scale. It is applied on read and modifies no judgment."""

    versions = models.ManyToManyField(JudgeVersion, related_name="score_maps")
    parameters = OrderedJSONField()  # for the versions in the order of their ids
    report = OrderedJSONField()


class Escalation(AbstractCriterionRecord):
    """A partition of a run's items into judge-decided and escalated. Judge answers never become labels."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="escalations")
    report = OrderedJSONField()
    # One byte per item in id order: the level index, or a code for an item that judges do not decide.
    decisions = models.BinaryField()
    queue = models.ForeignKey(Queue, models.SET_NULL, null=True, related_name="+")


class JudgeProposal(AbstractCriterionRecord):
    """A judge version derived from the errors of `base`, pending a user's decision. It stores no item text."""

    base = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="proposals")
    version = models.ForeignKey(JudgeVersion, models.SET_NULL, null=True, related_name="proposed_by")
    tuning_item_ids = OrderedJSONField()  # tune split items, largest disagreement first
    case_ids = OrderedJSONField()  # of the tuning items, so that erasure works after their run is deleted
    examples = models.PositiveSmallIntegerField()  # the number of tuning items used as examples
    audit_ids = OrderedJSONField()  # the items on which the two versions are compared
    drafting = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="proposal")
    judge_runs = models.ManyToManyField(JudgeRun, related_name="+")
    failure = models.TextField(blank=True)
    accepted = models.BooleanField(null=True)  # null until a user decides

    @property
    def heading(self) -> str:
        """The line above the drafted guidance."""
        return f"On {self.criterion.key}:"
