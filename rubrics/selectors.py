"""Read a rubric with its version history and the changes between versions, for pages and the API."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from django.db.models import QuerySet

from evalcore.rubric_spec import CriterionSpec, RubricSpec
from evalcore.schema import ResponseSchema
from projects.models import Project
from rubrics.models import Rubric


class CriterionChange(ResponseSchema):
    criterion: str
    kind: Literal["unchanged", "changed", "added", "removed"]
    details: list[str] = []


def diff_rubrics(old: RubricSpec | None, new: RubricSpec) -> list[CriterionChange]:
    """Return one entry for each criterion of `old` or `new`. Only an unchanged criterion keeps its labels."""
    old_criteria = {criterion.id: criterion for criterion in old.criteria} if old else {}
    changes = [_diff_criterion(old_criteria.pop(criterion.id, None), criterion) for criterion in new.criteria]
    return changes + [CriterionChange(criterion=key, kind="removed") for key in old_criteria]


def _diff_criterion(old: CriterionSpec | None, new: CriterionSpec) -> CriterionChange:
    if old is None:
        return CriterionChange(criterion=new.id, kind="added")
    details = _describe_differences(old, new)
    return CriterionChange(criterion=new.id, kind="changed" if details else "unchanged", details=details)


def _describe_differences(old: CriterionSpec, new: CriterionSpec) -> list[str]:
    old_descriptions = {level.value: level.description for level in old.levels}
    compared = [
        ("Question", old.question, new.question),
        ("Scale", old.scale, new.scale),
        ("Levels", old.names, new.names),
        *((f"Level {level.value}", old_descriptions[level.value], level.description)
          for level in new.levels if level.value in old_descriptions),
    ]  # fmt: skip
    return [
        f"{label}: {_quote_value(old_value)} became {_quote_value(new_value)}"
        for label, old_value, new_value in compared
        if old_value != new_value
    ]


def _quote_value(value: Sequence[str]) -> str:
    return f"“{value if isinstance(value, str) else ', '.join(value)}”"


class RubricVersionResponse(ResponseSchema):
    id: int
    number: int
    current: bool
    created_at: datetime
    spec: RubricSpec
    criterion_ids: dict[str, int]
    changes: list[CriterionChange]  # relative to the previous version

    @property
    def changed(self) -> list[CriterionChange]:
        return [change for change in self.changes if change.kind != "unchanged"]


class RubricResponse(ResponseSchema):
    id: int
    name: str
    versions: list[RubricVersionResponse]  # newest first

    @property
    def current_version(self) -> RubricVersionResponse:
        return next(version for version in self.versions if version.current)


def get_rubrics_with_versions(project: Project) -> QuerySet[Rubric]:
    return project.rubrics.prefetch_related("versions__members")


def build_rubric_response(rubric: Rubric) -> RubricResponse:
    versions = sorted(rubric.versions.all(), key=lambda version: version.number)
    responses = [
        RubricVersionResponse(
            id=version.pk,
            number=version.number,
            current=version.pk == rubric.current_id,
            created_at=version.created_at,
            spec=version.spec,
            criterion_ids={criterion.key: criterion.pk for criterion in version.members.all()},
            changes=diff_rubrics(previous.spec if previous else None, version.spec),
        )
        for previous, version in zip([None, *versions], versions, strict=False)
    ]
    return RubricResponse(id=rubric.pk, name=rubric.name, versions=responses[::-1])
