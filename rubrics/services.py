from django.db import transaction
from django.db.models import Max

from evalcore.rubric_spec import CriterionSpec, RubricSpec
from projects.models import Project
from rubrics.models import Criterion, Rubric, RubricVersion


@transaction.atomic
def get_or_create_rubric_version(project: Project, spec: RubricSpec) -> tuple[RubricVersion, bool]:
    """Return the version that matches `spec` and whether it was created. A new rubric stays hidden."""
    rubric, _ = Rubric.with_hidden.select_for_update().get_or_create(project=project, name=spec.name)
    if existing := rubric.versions.filter(digest=spec.digest).first():
        return existing, False
    number = rubric.versions.aggregate(last=Max("number", default=0))["last"] + 1
    version = rubric.versions.create(number=number, digest=spec.digest, content=spec.model_dump(mode="json"))
    version.members.set([_store_criterion(project, criterion) for criterion in spec.criteria])
    return version, True


def _store_criterion(project: Project, spec: CriterionSpec) -> Criterion:
    content = {"key": spec.id, "content": spec.model_dump(mode="json")}
    return Criterion.objects.get_or_create(project=project, digest=spec.digest, defaults=content)[0]


def set_current_version(version: RubricVersion, replace: bool) -> RubricVersion:
    """Make `version` current if `replace` is set or its rubric has no current version."""
    rubrics = Rubric.with_hidden.filter(pk=version.rubric_id)
    if (rubrics if replace else rubrics.filter(current=None)).update(current=version):
        version.rubric.current = version
    return version


@transaction.atomic
def store_rubric(project: Project, spec: RubricSpec, may_edit: bool = True) -> RubricVersion:
    """Store `spec`. A newer version becomes current only if `may_edit`: a CI token's may come from a branch."""
    version = get_or_create_rubric_version(project, spec)[0]
    current = version.rubric.current
    return set_current_version(version, may_edit and current is not None and version.number > current.number)


@transaction.atomic
def activate_rubric(project: Project, spec: RubricSpec) -> RubricVersion:
    """Store `spec` and make it the current version, even if it matches an earlier one."""
    return set_current_version(get_or_create_rubric_version(project, spec)[0], replace=True)
