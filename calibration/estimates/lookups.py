"""Resolve the criterion, judge versions and rubric version of a request."""

from django.db.models import Model, QuerySet
from pydantic import Field

from cases.models import Run
from evalcore.errors import InputError, Problem
from evalcore.rubric_spec import normalize_name
from evalcore.schema import Id, InputSchema
from judging.models import JudgeVersion, JudgmentSet
from projects.models import Project
from rubrics.models import Criterion, RubricVersion


class CriterionChoice(InputSchema):
    criterion: str | None = Field(None, description="Its id in the rubric. It may be left out if there is one.")
    criterion_id: Id | None = Field(None, description="For when two criteria have the same name.")

    def resolve_criterion(self, candidates: QuerySet[Criterion], scope: str) -> Criterion:
        criteria = list(candidates.order_by("pk"))
        matches = [
            each
            for each in criteria
            if self.criterion_id in (None, each.pk)
            and normalize_name(self.criterion or each.key) == normalize_name(each.key)
        ]
        if len(matches) == 1:
            return matches[0]
        names = ", ".join(f"{each.key} (criterion_id {each.pk})" for each in matches or criteria)
        message = f"choose one of {names}" if criteria else f"no judge has scored {scope} yet"
        raise InputError(Problem(message, field="criterion"))


def list_judged_criteria(project: Project, run: Run | None = None) -> QuerySet[Criterion]:
    sets = run.judgment_sets.all() if run else JudgmentSet.objects.filter(run__in=project.runs.all())
    return project.criteria.filter(pk__in=sets.values("criterion")).order_by("pk")


def list_scoring_versions(criterion: Criterion) -> QuerySet[JudgeVersion]:
    versions = JudgeVersion.objects.filter(pk__in=criterion.judgment_sets.values("version"))
    return versions.select_related("judge").order_by("judge__name", "number")


def find_rubric_version(criterion: Criterion) -> RubricVersion:
    """Return a current rubric version that contains `criterion`, or else the newest one that does."""
    versions = criterion.rubric_versions.select_related("rubric").order_by("-pk")
    return max(versions, key=lambda version: version.rubric.current_id == version.pk)


def find_selected[T: Model](choices: list[T], selected_id: str | None) -> T | None:
    """Return the choice whose primary key is `selected_id`, or else the first, or None if there is none."""
    return next((each for each in choices if str(each.pk) == selected_id), choices[0] if choices else None)
