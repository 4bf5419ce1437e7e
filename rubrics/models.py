from functools import cached_property
from typing import ClassVar

from django.db import models

from evalcore.rubric_spec import CriterionSpec, RubricSpec
from projects.fields import OrderedJSONField
from projects.models import Project


class Criterion(models.Model):
    """A question with its levels. It is immutable, so its labels apply in every rubric version that includes it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="criteria")
    key = models.CharField(max_length=200)
    digest = models.CharField(max_length=64)
    content = OrderedJSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="criterion_by_content")]

    @cached_property
    def spec(self) -> CriterionSpec:
        return CriterionSpec.model_validate(self.content)


class VisibleRubricManager(models.Manager["Rubric"]):
    def get_queryset(self) -> models.QuerySet[Rubric]:
        """Exclude rubrics with no current version. An import sets it only after all scores are stored."""
        return super().get_queryset().exclude(current=None)


class Rubric(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="rubrics")
    name = models.CharField(max_length=200)
    # Usually the newest version, but an earlier one can be restored.
    current = models.ForeignKey("RubricVersion", models.SET_NULL, null=True, related_name="+")

    objects: ClassVar[VisibleRubricManager] = VisibleRubricManager()
    with_hidden: ClassVar[models.Manager[Rubric]] = models.Manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="rubric_by_name")]


class RubricVersion(models.Model):
    rubric = models.ForeignKey(Rubric, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    content = OrderedJSONField()
    members = models.ManyToManyField(Criterion, related_name="rubric_versions")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["rubric", "digest"], name="rubric_version_by_content"),
            models.UniqueConstraint(fields=["rubric", "number"], name="rubric_version_by_number"),
        ]

    @cached_property
    def spec(self) -> RubricSpec:
        return RubricSpec.model_validate(self.content)

    @cached_property
    def criteria(self) -> list[Criterion]:
        """The member criteria, in the rubric's order."""
        by_key = {criterion.key: criterion for criterion in Criterion.objects.filter(rubric_versions=self.pk)}
        return [by_key[criterion["id"]] for criterion in self.content["criteria"]]
