from django.db import models

from cases.models import Run
from projects.fields import OrderedJSONField
from projects.models import Project, User


class GateResult(models.Model):
    """A snapshot of a policy applied to a run. It references outputs by id and stores none of their text."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="gate_results")
    run = models.ForeignKey(Run, models.CASCADE, related_name="gate_results")
    baseline = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    baseline_name = models.CharField(max_length=200, blank=True)  # retained if the baseline is deleted
    digest = models.CharField(max_length=64, unique=True)
    outcome = models.CharField(max_length=20)
    policy = OrderedJSONField()
    hard = OrderedJSONField()
    soft = OrderedJSONField()
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
