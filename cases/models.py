"""Datasets and their cases, runs and their outputs, and records of access that can bias labels and prompts."""

from typing import ClassVar, Self

from django.db import models

from projects.fields import OrderedJSONField
from projects.models import Project, Token, User


class PublishedManager[M: models.Model](models.Manager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().filter(published=True)


class Publishable(models.Model):
    """Large writes use short transactions under an unpublished row, which one update then publishes."""

    published = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[PublishedManager[Self]] = PublishedManager()
    with_hidden: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True


class ImportBatch(Publishable):
    """One imported file of labels or judgments."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="batches")
    digest = models.CharField(max_length=64)


class BatchedManager[M: models.Model](models.Manager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().exclude(batch__in=ImportBatch.with_hidden.filter(published=False))


class Batched(models.Model):
    """A row that may belong to an `ImportBatch`, and is hidden until that batch is published."""

    batch = models.ForeignKey(ImportBatch, models.CASCADE, null=True, related_name="+")

    objects: ClassVar[BatchedManager[Self]] = BatchedManager()

    class Meta:
        abstract = True


class Privacy(models.TextChoices):
    PUBLIC = "public"
    INTERNAL = "internal"
    RESTRICTED = "restricted", "Restricted: never sent to an outside provider"


class Split(models.TextChoices):
    DEV = "dev"
    HOLDOUT = "holdout"


class DatasetReviewStatus(models.TextChoices):
    DRAFT = "draft"
    APPROVED = "approved"
    REJECTED = "rejected"


class Dataset(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="datasets")
    name = models.CharField(max_length=200)
    privacy = models.CharField(max_length=10, choices=Privacy, default=Privacy.INTERNAL)
    # Deleted runs still count as holdout uses, because their scores were seen.
    deleted_holdout_runs = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="dataset_by_name")]


class Case(models.Model):
    """One revision of a case. An edit inserts a row with the same `key`, and versions share unchanged rows."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases", db_index=False)
    key = models.CharField(max_length=200)
    digest = models.CharField(max_length=64)
    # A hash of the brief or input, to detect a holdout case that duplicates a dev case under another key.
    task_digest = models.CharField(max_length=16)
    category = models.CharField(max_length=200, blank=True)
    split = models.CharField(max_length=7, choices=Split, default=Split.DEV)
    audit = models.BooleanField()
    erased = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    brief = OrderedJSONField(null=True)
    input = models.TextField(blank=True)
    reference = models.TextField(blank=True)
    constraints = OrderedJSONField(null=True)
    assertions = OrderedJSONField(default=list)

    class Meta:
        indexes = [models.Index(fields=["dataset", "key"])]


class DatasetVersion(Publishable):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField(null=True)
    digest = models.CharField(max_length=64)
    cases = models.ManyToManyField(Case, through="VersionCase", related_name="versions")
    size = models.PositiveIntegerField()
    holdout_size = models.PositiveIntegerField()
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    note = models.CharField(max_length=500, blank=True)
    review = models.CharField(max_length=10, choices=DatasetReviewStatus, default=DatasetReviewStatus.DRAFT)
    # Created without `Permission.EDIT`, so it becomes the latest version only once approved.
    proposed = models.BooleanField(default=False)
    reviewer = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="dataset_version_by_number")]


class VersionCase(models.Model):
    """The membership of a case in a version. Ordering by `id` gives the file order."""

    version = models.ForeignKey(DatasetVersion, models.CASCADE, related_name="entries")
    case = models.ForeignKey(Case, models.CASCADE, related_name="entries")


class ErasedCase(models.Model):
    """Identifies an erased case of a deleted dataset, so that restoring a backup erases it again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    case_id = models.BigIntegerField()
    case_created_at = models.DateTimeField()


class Run(Publishable):
    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    name = models.CharField(max_length=200)
    dataset_version = models.ForeignKey(DatasetVersion, models.RESTRICT, related_name="runs")
    digest = models.CharField(max_length=64)
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    branch = models.CharField(max_length=200, blank=True)
    commit = models.CharField(max_length=200, blank=True)
    experiment_url = models.URLField(max_length=2000, blank=True)
    experiment_outcome = models.TextField(blank=True)
    simulated = models.BooleanField(default=False)
    has_pairs = models.BooleanField(default=False)
    holdout_cases = models.PositiveIntegerField(default=0)
    item_count = models.PositiveIntegerField(default=0)
    # A serialized `ScorecardTotals`. Outputs are immutable, so it is computed once.
    totals = OrderedJSONField(default=dict)
    # The choices of the output filters.
    categories = OrderedJSONField(default=list)
    systems = OrderedJSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], condition=models.Q(published=True), name="run_by_name")
        ]


class Output(models.Model):
    """A system's output for a case, with its check results. A row with an `error` has no text and fails."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="outputs", db_index=False)
    case = models.ForeignKey(Case, models.RESTRICT, related_name="outputs")
    key = models.CharField(max_length=200)
    side = models.CharField(max_length=1, blank=True)  # a or b in a pair
    system = models.CharField(max_length=200, blank=True)
    passed = models.BooleanField(null=True)  # null where the case has no checks
    erased = models.BooleanField(default=False)
    # Space-delimited check names, so that filtering needs no join or JSON query.
    failed_checks = models.TextField(blank=True)
    error = models.TextField(blank=True)
    checks = OrderedJSONField(default=list)  # [name, passed, detail] for each check
    text = models.TextField(blank=True)  # the title and body on two lines, where those were given
    title = models.TextField(null=True)  # noqa: DJ001 - an empty title is data
    body = models.TextField(null=True)  # noqa: DJ001

    class Meta:
        # Without `id` in the index, PostgreSQL scans all earlier runs to find a run's first rows.
        indexes = [models.Index(fields=["run", "id"], name="outputs_in_order")]


class ItemManager(models.Manager["Item"]):
    def filter_by_project(self, project: Project) -> models.QuerySet[Item]:
        return self.filter(run__project=project, run__published=True)


class Item(models.Model):
    """The unit of labelling and judging: one output, or a pair. It stores no text, which keeps scans fast."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="items", db_index=False)
    case = models.ForeignKey(Case, models.RESTRICT, related_name="items")
    key = models.CharField(max_length=200)
    system = models.CharField(max_length=200, blank=True)
    erased = models.BooleanField(default=False)
    length = models.PositiveIntegerField()
    length_b = models.PositiveIntegerField(null=True)
    content_hash = models.BigIntegerField(default=0)  # see `cases.content_hash`; 0 is unknown
    output = models.OneToOneField(Output, models.CASCADE, related_name="item")
    output_b = models.OneToOneField(Output, models.CASCADE, null=True, related_name="item_as_b")

    objects: ClassVar[ItemManager] = ItemManager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="item_by_key")]
        indexes = [
            models.Index(fields=["run", "id"], name="items_in_order"),
            models.Index(fields=["content_hash"], name="items_by_content"),
        ]


class JudgeScoreExposure(models.Model):
    """A user has seen a judge's score for one item, or for a whole run."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    item = models.ForeignKey(Item, models.CASCADE, null=True, related_name="score_exposures")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="score_exposures")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "item"], name="score_exposure_by_item"),
            models.UniqueConstraint(fields=["user", "run"], name="score_exposure_by_run"),
        ]


class HoldoutAccess(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="holdout_accesses")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    # Access is per token, because a token's responses can end up in build logs.
    token = models.ForeignKey(Token, models.CASCADE, null=True, related_name="+")
    at = models.DateTimeField(auto_now_add=True)
