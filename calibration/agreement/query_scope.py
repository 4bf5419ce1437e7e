"""Resolve the judge version, criterion and runs that a request refers to."""

from django.db.models import Q
from django.shortcuts import get_object_or_404
from pydantic import Field

from calibration.agreement.paired_ratings import PairedRatings
from calibration.agreement.schemas import AgreementThresholds
from calibration.evidence.selectors import load_labelled_evidence
from evalcore.errors import NotFoundError
from evalcore.schema import Id, InputSchema
from judging.models import JudgeVersion
from projects.models import Project
from rubrics.models import Criterion


class CriterionQuery(InputSchema):
    criterion_id: Id | None = Field(None, description="By default, the first of the judge's rubric.")


class AgreementScope(AgreementThresholds):
    """The labels to measure on, and the thresholds to apply."""

    run_id: Id | None = Field(None, description="Only this run's labels. By default, those of all runs.")
    criterion_id: Id | None = None

    @property
    def thresholds(self) -> AgreementThresholds:
        return AgreementThresholds(min_kappa=self.min_kappa, margin=self.margin)

    def resolve_run_ids(self, project: Project) -> list[int] | None:
        return None if self.run_id is None else [get_object_or_404(project.runs, pk=self.run_id).pk]


def get_judge_version(project: Project, version_id: int) -> JudgeVersion:
    versions = JudgeVersion.objects.filter(judge__project=project).select_related("judge__project", "rubric_version")
    return get_object_or_404(versions, pk=version_id)


def get_version_criterion(version: JudgeVersion, criterion_id: int | None) -> Criterion:
    """Return the criterion of `version` with `criterion_id`, or its first criterion if that is None."""
    for criterion in version.rubric_version.criteria:
        if criterion_id in (None, criterion.pk):
            return criterion
    raise NotFoundError(f"{version} does not score criterion {criterion_id}.")


def load_paired_ratings(
    project: Project, version: JudgeVersion, scope: AgreementScope, extra_items: Q | None = None
) -> PairedRatings:
    """Load the labelled items in `scope`, plus those that match `extra_items`."""
    criterion = get_version_criterion(version, scope.criterion_id)
    run_ids = scope.resolve_run_ids(project)
    [evidence] = load_labelled_evidence(project, run_ids, [criterion.pk], [version.pk], extra_items=extra_items)
    return PairedRatings(evidence, evidence.judges[0])


def list_run_choices(project: Project, scope: AgreementScope) -> list[tuple[int, str]]:
    """Return (id, name) of the 100 newest runs, plus the run that `scope` selects."""
    runs = project.runs.order_by("-pk").values_list("pk", "name")
    return list(dict.fromkeys([*runs[:100], *runs.filter(pk=scope.run_id or 0)]))
