"""Judges and their versions, judge runs and judgments, and the label reveals that mark a version as tuned."""

from datetime import datetime

from django.db import models
from django.utils import timezone

from cases.models import Batched, Item, Run
from evalcore.formats.score_sheets.rows import SCORED
from model_calls.models import Call, Job
from projects.fields import OrderedJSONField
from projects.models import Project, User
from rubrics.models import Criterion, RubricVersion

ORDINARY = "ordinary"


class Judge(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="judges")
    name = models.CharField(max_length=200)
    # Usually the newest version. One that is only proposed does not become current until it is accepted.
    current = models.ForeignKey("JudgeVersion", models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="judge_by_name")]


class JudgeVersion(models.Model):
    """Every setting that determines a judgment, except the judged text."""

    judge = models.ForeignKey(Judge, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    rubric_version = models.ForeignKey(RubricVersion, models.RESTRICT, related_name="judge_versions")
    model = models.CharField(max_length=200, blank=True)  # empty for a panel, and for imported scores
    members = models.ManyToManyField("self", symmetrical=False, related_name="panels")
    effort = models.CharField(max_length=20, blank=True)
    max_tokens = models.PositiveIntegerField(default=0)
    repeats = models.PositiveIntegerField(default=1)
    use_reference = models.BooleanField(default=True)
    prompt = models.TextField(blank=True)
    guidance = models.TextField(blank=True)
    examples = OrderedJSONField(default=list)  # `judging.spec.JudgeExample`s
    # The system prompts as they were worded when the version was made, under "single" and "pair".
    instructions = OrderedJSONField(default=dict)
    imported = models.BooleanField(default=False)
    # Examples or guidance were erased, so its scores and verdicts do not describe the remaining wording.
    erased = models.BooleanField(default=False)
    # The labelled items that its wording quoted, recorded before an erasure removed either text.
    quoted_item_ids = OrderedJSONField(default=list)
    simulated = models.BooleanField(default=False)
    # Its wording was stored after a `LabelReveal`, so the revealed labels cannot certify it.
    tuned = models.BooleanField(default=False)
    # For imported scores: item ids by criterion key and tuning flag, as the exporting project found them.
    imported_tuning = OrderedJSONField(default=dict)
    first_worded_at = models.DateTimeField(null=True)  # set if the wording is older than this version
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["judge", "digest"], name="judge_version_by_content"),
            models.UniqueConstraint(fields=["judge", "number"], name="judge_version_by_number"),
        ]

    def __str__(self) -> str:
        return f"{self.judge.name} v{self.number}"

    @property
    def worded_at(self) -> datetime:
        """When the project first stored this wording, under any judge name or model."""
        return self.first_worded_at or self.created_at

    @property
    def is_panel(self) -> bool:
        return not self.model and not self.imported


class JudgeRun(models.Model):
    """One request to judge items. A panel's run has no job, but has a run in `parts` for each member."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="judge_runs")
    version = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="judge_runs")
    # Null where the chosen items come from several runs.
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="judge_runs")
    scope = models.CharField(max_length=64, blank=True)  # a hash of the chosen items; empty for a whole run
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="judge_run")
    panel_run = models.ForeignKey("self", models.CASCADE, null=True, related_name="parts")
    # Any purpose except `ORDINARY` makes a diagnostic run, which stores `DiagnosticJudgment`s.
    purpose = models.CharField(max_length=40, default=ORDINARY)
    alteration = models.TextField(blank=True)
    pairs = models.BooleanField(default=False)
    criterion_count = models.PositiveIntegerField()  # judgments from one call
    reused = models.PositiveIntegerField(default=0)  # judgments that were already scored
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def jobs(self) -> list[Job]:
        return [member_run.job for member_run in self.get_member_runs() if member_run.job]

    @property
    def judgments(self) -> models.QuerySet:
        """The queryset that holds its results. For an ordinary run, that is every judgment of its version."""
        if self.purpose == ORDINARY:
            return Judgment.objects.filter(version_id=self.version_id)
        return DiagnosticJudgment.objects.filter(judge_run=self)

    def get_member_runs(self) -> list[JudgeRun]:
        """Return the runs that own a job: a panel's `parts`, or this run itself."""
        return [self] if self.job_id else list(self.parts.select_related("job").order_by("pk"))


class JudgmentFields(models.Model):
    """Any state but `scored` and `not_applicable` is a judge error, and names its cause."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="%(class)ss")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+", db_index=False)
    sample = models.PositiveIntegerField(default=0)
    # The order in which a pair was shown, "ab" or "ba". `score` is output a's share in either order.
    order = models.CharField(max_length=2, blank=True)
    state = models.CharField(max_length=20)
    score = models.FloatField(null=True)
    call = models.ForeignKey(Call, models.SET_NULL, null=True, related_name="%(class)ss")
    reason = models.TextField(blank=True)
    error = models.TextField(blank=True)

    class Meta:
        abstract = True


def _build_score_constraint(name: str) -> models.CheckConstraint:
    scored = models.Q(state=SCORED)
    condition = (scored & models.Q(score__isnull=False)) | (~scored & models.Q(score__isnull=True))
    return models.CheckConstraint(condition=condition, name=name)


class Judgment(Batched, JudgmentFields):
    """A score is never replaced. An error is replaced by the result of a retry."""

    version = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="judgments", db_index=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["version", "criterion", "item", "sample", "order"], name="one_judgment"),
            _build_score_constraint("judgment_score_matches_state"),
        ]
        indexes = [models.Index(fields=["version", "item"], condition=models.Q(score=None), name="judge_errors")]


class JudgmentSet(models.Model):
    """Records that a version has judgments for a run and criterion, which avoids scanning `Judgment`."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="judgment_sets", db_index=False)
    version = models.ForeignKey(JudgeVersion, models.CASCADE, related_name="judgment_sets")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="judgment_sets")
    revision = models.PositiveBigIntegerField(default=0)  # incremented on every change to those judgments

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "version", "criterion"], name="one_judgment_set")]


class DiagnosticJudgment(JudgmentFields):
    """A judgment from a drift check or a probe. A separate table excludes it from ordinary results."""

    judge_run = models.ForeignKey(JudgeRun, models.CASCADE, related_name="diagnostic_judgments", db_index=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["judge_run", "criterion", "item", "sample", "order"], name="one_trial_judgment"
            ),
            _build_score_constraint("trial_score_matches_state"),
        ]


class LabelReveal(models.Model):
    """A criterion's labels were shown or exported beside a judge's scores. Later wordings are tuned."""

    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="reveals")
    # False covers the tune split only. True also spends the audit labels that existed at `created_at`.
    includes_audit = models.BooleanField(default=False)
    # Null covers every run. It is no foreign key, because deleting the run does not undo the reveal.
    run_id = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)


class DeletedLabel(models.Model):
    """Content whose label a judge's author could see before its run was deleted. A new upload of it is not new."""

    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="deleted_labels")
    content_hash = models.BigIntegerField()
    # Wordings stored after this time cannot be certified on the content.
    available_at = models.DateTimeField()
