"""Draws, labels and rulings, and the queues that assign items to raters."""

from array import array
from functools import cached_property

from django.db import models

from cases.models import Batched, Item, Run
from projects.models import Project, User
from rubrics.models import Criterion, RubricVersion


class DrawMethod(models.TextChoices):
    RANDOM = "random", "Simple random sample"
    STRATIFIED = "stratified", "Stratified random sample"
    DECLARED = "declared", "Declared a random sample on import"
    PICKED = "picked", "Picked, not at random"


class Draw(Batched):
    """The record of how a set of items was selected for labelling."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="draws")
    runs = models.ManyToManyField(Run, related_name="draws")
    # The draw is a valid sample for these criteria only.
    criteria = models.ManyToManyField(Criterion, related_name="draws")
    method = models.CharField(max_length=20, choices=DrawMethod)
    seed = models.BigIntegerField(null=True)
    population = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    frame = models.BinaryField()  # the item ids of the population, as 64-bit integers

    @property
    def population_ids(self) -> array[int]:
        return array("q", bytes(self.frame))


class DrawItem(models.Model):
    draw = models.ForeignKey(Draw, models.CASCADE, related_name="items", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="draw_items")
    probability = models.FloatField(null=True)  # null excludes the item from random-sample estimates
    stratum = models.CharField(max_length=200, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["draw", "item"], name="draw_item_by_item"),
            models.CheckConstraint(
                condition=models.Q(probability__gt=0, probability__lte=1), name="draw_item_probability_range"
            ),
        ]


class Rater(models.Model):
    """The author of labels. Imported raters have no user."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="raters")
    name = models.CharField(max_length=200)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="raters")
    simulated = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="rater_by_name"),
            models.UniqueConstraint(fields=["project", "user"], name="rater_by_user"),
        ]


class LabelState(models.TextChoices):
    SCORED = "scored"
    NOT_APPLICABLE = "not_applicable"


def _build_score_state_constraint(name: str) -> models.CheckConstraint:
    scored = models.Q(state=LabelState.SCORED, score__isnull=False)
    unscored = models.Q(state=LabelState.NOT_APPLICABLE, score__isnull=True)
    return models.CheckConstraint(condition=scored | unscored, name=name)


class Label(Batched):
    """Append-only: a rater's current label for an item and criterion is the one with the highest id."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="labels")
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="labels")
    rater = models.ForeignKey(Rater, models.RESTRICT, related_name="labels")
    state = models.CharField(max_length=14, choices=LabelState, default=LabelState.SCORED)
    score = models.FloatField(null=True)
    blind = models.BooleanField(default=True)
    # The pair's second output was shown first. `score` is stored in unswapped order.
    swapped = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    note = models.TextField(blank=True)

    class Meta:
        constraints = [_build_score_state_constraint("label_score_matches_state")]


class Ruling(Batched):
    """The team's answer for an item and criterion. Append-only: the row with the highest id is current."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="rulings")
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="rulings")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    state = models.CharField(max_length=14, choices=LabelState, default=LabelState.SCORED)
    score = models.FloatField(null=True)
    blind = models.BooleanField(default=True)  # given without having seen a judge's score
    created_at = models.DateTimeField(auto_now_add=True)
    note = models.TextField(blank=True)

    class Meta:
        constraints = [_build_score_state_constraint("ruling_score_matches_state")]


class LabelExposure(models.Model):
    """Records that a user saw other raters' labels, so their later labels on the item and criterion are not blind."""

    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    item = models.ForeignKey(Item, models.CASCADE, related_name="label_exposures")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "item", "criterion"], name="label_exposure_by_item")]


class Queue(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="queues")
    name = models.CharField(max_length=200)  # visible to raters
    rubric_version = models.ForeignKey(RubricVersion, models.RESTRICT, related_name="queues")
    draw = models.ForeignKey(Draw, models.CASCADE, related_name="queues")
    pairs = models.BooleanField(default=False)
    raters_per_item = models.PositiveSmallIntegerField()
    overlap = models.FloatField()  # the share of items that get `raters_per_item`; the rest get one
    closed = models.BooleanField(default=False)
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    @cached_property
    def criteria(self) -> list[Criterion]:
        """The rubric's pairwise criteria if `pairs` is set, and otherwise its other criteria."""
        return [
            criterion for criterion in self.rubric_version.criteria if criterion.spec.scale.is_pairwise == self.pairs
        ]


class QueueItem(models.Model):
    """An item with one slot per required rater. Items are leased in id order, which is randomised."""

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="items", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="queue_items")
    gold = models.BooleanField(default=False)  # assigned to every rater, and scored against its ruling
    slot_count = models.PositiveIntegerField()
    free_slot_count = models.PositiveIntegerField()  # neither leased nor filled
    unfilled_slot_count = models.PositiveIntegerField()  # free or leased

    class Meta:
        constraints = [models.UniqueConstraint(fields=["queue", "item"], name="queue_item_by_item")]
        indexes = [
            models.Index(
                fields=["queue", "id"], condition=models.Q(free_slot_count__gt=0), name="queue_item_with_free_slot"
            )
        ]


class AssignmentState(models.TextChoices):
    LEASED = "leased"
    DONE = "done"
    SKIPPED = "skipped"
    LAPSED = "lapsed"  # the lease expired and the slot was released


class Assignment(models.Model):
    """One rater's lease of one queue item, and its outcome."""

    queue = models.ForeignKey(Queue, models.CASCADE, related_name="assignments", db_index=False)
    queue_item = models.ForeignKey(QueueItem, models.CASCADE, related_name="assignments", db_index=False)
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="assignments")
    state = models.CharField(max_length=7, choices=AssignmentState, default=AssignmentState.LEASED)
    swapped = models.BooleanField(default=False)
    revision = models.PositiveIntegerField(default=0)
    expires_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    seconds = models.FloatField(null=True)
    skip_reason = models.TextField(blank=True)
    skip_note = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["queue_item", "rater"], name="assignment_by_rater")]
        indexes = [models.Index(fields=["queue", "state", "rater"])]
