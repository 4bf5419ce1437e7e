"""Decide whether labels may have influenced a judge version's wording."""

from judging.models import JudgeVersion, LabelReveal
from rubrics.models import Criterion


def record_tune_reveal(criterion_id: int) -> None:
    """Only the first reveal decides which wordings are tuned, so later ones are not stored."""
    if not LabelReveal.objects.filter(criterion=criterion_id).exists():
        LabelReveal.objects.create(criterion_id=criterion_id)


def record_audit_reveal(criterion_id: int, run_id: int | None = None) -> None:
    """Spend the existing audit labels of `run_id`, or of all runs, for wordings stored from now on."""
    LabelReveal.objects.create(criterion_id=criterion_id, includes_audit=True, run_id=run_id)


def classify_wording(version: JudgeVersion) -> None:
    """Set `first_worded_at` and `tuned` on a newly stored `version`. Judge name and model are irrelevant."""
    if original := _find_same_wording(version):
        version.first_worded_at, version.tuned = original.worded_at, original.tuned
    else:
        if not (version.prompt or version.guidance or version.examples):
            version.first_worded_at = version.rubric_version.created_at
        has_source_case = any(example["source_case"] for example in version.examples)
        version.tuned = has_source_case or bool(find_revealed_keys(version))
    version.save(update_fields=["first_worded_at", "tuned"])


def find_revealed_keys(version: JudgeVersion) -> set[str]:
    """Return the version's criterion keys that were revealed, in any form, before its wording was stored."""
    project_id = version.rubric_version.rubric.project_id
    revealed = set(Criterion.objects.filter(project=project_id, reveals__created_at__lt=version.worded_at))
    return {
        criterion.key
        for criterion in version.rubric_version.criteria
        if any(is_same_criterion(criterion, other) for other in revealed)
    }


def is_same_criterion(first: Criterion, second: Criterion) -> bool:
    """Whether one is the other, reworded under the same key or renamed with the same question."""
    return first.key == second.key or first.spec.question == second.spec.question


def _find_same_wording(version: JudgeVersion) -> JudgeVersion | None:
    """Return the project's oldest other version with equal prompt, guidance, examples and rubric text."""
    candidates = JudgeVersion.objects.filter(
        judge__project=version.judge.project_id,
        pk__lt=version.pk,
        prompt=version.prompt,
        guidance=version.guidance,
        imported=False,
        erased=False,
    )
    for other in candidates.select_related("rubric_version").defer("instructions").order_by("pk"):
        rubric = version.rubric_version.content | {"name": ""}
        if other.examples == version.examples and other.rubric_version.content | {"name": ""} == rubric:
            return other
    return None
