"""Count the existing labels that a rubric edit affects, and delete rubrics."""

from django.db import transaction
from django.db.models import QuerySet, RestrictedError
from pydantic import Field

from evalcore.errors import ConflictError
from evalcore.rubric_spec import RubricSpec
from evalcore.schema import ResponseSchema
from labeling.models import Label, Queue, Ruling
from projects.access import Access
from projects.audit import record_audit_event
from projects.forms import DeletionSummary
from projects.models import Project
from rubrics.models import Criterion, Rubric, RubricVersion
from rubrics.selectors import CriterionChange, diff_rubrics


class CriterionImpact(CriterionChange):
    kept: int = Field(description="Labels that the edited rubric would have for this criterion.")
    left_behind: int = Field(description="Labels that would stay with the old wording.")


class RubricEditImpact(ResponseSchema):
    criteria: list[CriterionImpact]
    left_behind: int
    open_queues: list[str] = Field(description="They keep their rubric version until it is updated.")


def compute_edit_impact(project: Project, spec: RubricSpec) -> RubricEditImpact:
    rubric = project.rubrics.select_related("current").filter(name=spec.name).first()
    current = rubric.current if rubric else None
    old_digests = {criterion.key: criterion.digest for criterion in current.criteria} if current else {}
    new_digests = {criterion.id: criterion.digest for criterion in spec.criteria}
    stored_criteria = project.criteria.filter(digest__in=[*old_digests.values(), *new_digests.values()])
    counts = {criterion.digest: count_labels(stored_criteria.filter(pk=criterion.pk)) for criterion in stored_criteria}
    criteria = [
        CriterionImpact(
            **dict(change),
            kept=counts.get(new_digests.get(change.criterion, ""), 0),
            left_behind=counts[old_digests[change.criterion]] if change.kind in ("changed", "removed") else 0,
        )
        for change in diff_rubrics(current.spec if current else None, spec)
    ]
    queues = project.queues.filter(closed=False, rubric_version__rubric__name=spec.name)
    return RubricEditImpact(
        criteria=criteria,
        left_behind=sum(criterion.left_behind for criterion in criteria),
        open_queues=list(queues.exclude(rubric_version__digest=spec.digest).values_list("name", flat=True)),
    )


def count_labels(criteria: QuerySet[Criterion]) -> int:
    """Count the labels on `criteria`, excluding superseded ones."""
    return Label.objects.filter(criterion__in=criteria).values("item", "criterion", "rater").distinct().count()


def describe_rubric_deletion(rubric: Rubric) -> DeletionSummary:
    criteria = _filter_unshared_criteria(rubric)
    labels, rulings = count_labels(criteria), Ruling.objects.filter(criterion__in=criteria).count()
    queues = Queue.objects.filter(rubric_version__rubric=rubric).count()
    loss = f"its labels ({labels:,}), rulings ({rulings:,}) and queues ({queues:,})"
    return DeletionSummary("rubric", rubric.name, loss, has_labels=bool(labels or rulings))


@transaction.atomic
def delete_rubric(access: Access, rubric: Rubric, confirmation: str) -> None:
    """Delete `rubric`. Criteria shared with another rubric are preserved, with their labels."""
    describe_rubric_deletion(rubric).check_confirmation(confirmation)
    criterion_ids = list(_filter_unshared_criteria(rubric).values_list("pk", flat=True))
    Queue.objects.filter(rubric_version__rubric=rubric).delete()
    try:
        rubric.delete()
    except RestrictedError:
        raise ConflictError(f"A judge uses the rubric {rubric.name!r}, so it cannot be deleted.") from None
    Label.objects.filter(criterion__in=criterion_ids).delete()
    Ruling.objects.filter(criterion__in=criterion_ids).delete()
    Criterion.objects.filter(pk__in=criterion_ids).delete()
    record_audit_event(access, "rubric.deleted", rubric.name)


def _filter_unshared_criteria(rubric: Rubric) -> QuerySet[Criterion]:
    other_versions = RubricVersion.objects.filter(rubric__project_id=rubric.project_id).exclude(rubric=rubric)
    return Criterion.objects.filter(rubric_versions__rubric=rubric).exclude(rubric_versions__in=other_versions)
