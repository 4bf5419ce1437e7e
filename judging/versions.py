"""Store judge versions. Equal content always gives the same version."""

from typing import Any

from django.db import transaction

from cases.models import Case
from evalcore.errors import InputError, Problem
from evalcore.rubric_spec import RubricSpec, normalize_name
from evalcore.schema import compute_digest
from judging.models import Judge, JudgeVersion
from judging.prompt import build_system_prompt, select_criterion_specs
from judging.spec import JudgeSpec
from judging.tuning import classify_wording
from projects.models import Project
from rubrics.models import RubricVersion

# Generous, because reasoning counts toward `max_tokens` and only generated tokens are billed.
_BASE_TOKENS, _TOKENS_PER_CRITERION = 2000, 150
_VERSIONED_FIELDS = {"effort", "prompt", "guidance", "examples", "repeats", "use_reference"}


@transaction.atomic
def store_judge(project: Project, spec: JudgeSpec, rubric_version: RubricVersion, current: bool = True) -> JudgeVersion:
    """Return the version for `spec`, creating it if needed. With `current` false, it is only proposed."""
    rubric = rubric_version.spec
    _check_examples(project, spec, rubric)
    members = [store_judge(project, _build_member_spec(spec, model), rubric_version, current) for model in spec.panel]
    resolved = {
        "model": spec.model or "",
        "max_tokens": spec.max_tokens or _compute_default_max_tokens(rubric),
        "instructions": build_instructions(spec, rubric),
    }
    versioned_fields = spec.model_dump(mode="json", include=_VERSIONED_FIELDS) | resolved
    # Defaults are excluded, so that adding an optional key does not change existing digests.
    non_default_fields = spec.model_dump(mode="json", include=_VERSIONED_FIELDS, exclude_defaults=True)
    digest = compute_digest([non_default_fields | resolved, rubric_version.digest, spec.panel])
    fields = versioned_fields | {"simulated": "demo" in spec.models}
    version = _get_or_create_version(project, spec.name, digest, rubric_version, fields)
    version.members.set(members)
    if current:
        set_current_version(version)
    return version


@transaction.atomic
def store_imported_judge(
    project: Project, name: str, rubric_version: RubricVersion, simulated: bool = False
) -> JudgeVersion:
    """Return the version for an external judge, of which only `name` and `rubric_version` are known."""
    digest = _hash_imported(rubric_version, simulated)
    fields = {"imported": True, "simulated": simulated}
    return _get_or_create_version(project, name, digest, rubric_version, fields)


def extend_imported_judge(version: JudgeVersion, rubric_version: RubricVersion) -> None:
    """Move an imported `version` to `rubric_version`, which must include every criterion that it has scored."""
    version.rubric_version, version.digest = rubric_version, _hash_imported(rubric_version, version.simulated)
    version.save(update_fields=["rubric_version", "digest"])


def _hash_imported(rubric_version: RubricVersion, simulated: bool) -> str:
    return compute_digest(["imported", rubric_version.digest, simulated])


def promote_imported_version(version: JudgeVersion) -> None:
    """Make a fully imported `version` current, unless the current version can call a model."""
    if version.judge.current is None or version.judge.current.imported:
        set_current_version(version)


def set_current_version(version: JudgeVersion) -> None:
    version.judge.current = version
    version.judge.save(update_fields=["current"])


def build_judge_spec(version: JudgeVersion) -> JudgeSpec:
    """Return the spec for which `store_judge` gives `version`."""
    if version.imported:
        raise InputError(f"{version} has only imported scores. It has no model to call.")
    panel = [member.model for member in version.members.all()] if version.is_panel else []
    versioned_fields = {name: getattr(version, name) for name in _VERSIONED_FIELDS}
    if has_explicit_max_tokens(version):
        versioned_fields["max_tokens"] = version.max_tokens
    return JudgeSpec(name=version.judge.name, model=version.model or None, panel=panel, **versioned_fields)


def has_explicit_max_tokens(version: JudgeVersion) -> bool:
    return version.max_tokens != _compute_default_max_tokens(version.rubric_version.spec)


def build_instructions(spec: JudgeSpec, rubric: RubricSpec) -> dict[str, str]:
    forms = {"single": False, "pair": True}
    return {
        form: build_system_prompt(spec, rubric, pairs)
        for form, pairs in forms.items()
        if select_criterion_specs(rubric, pairs)
    }


def _compute_default_max_tokens(rubric: RubricSpec) -> int:
    return _BASE_TOKENS + _TOKENS_PER_CRITERION * len(rubric.criteria)


def _get_or_create_version(
    project: Project, name: str, digest: str, rubric_version: RubricVersion, fields: dict[str, Any]
) -> JudgeVersion:
    judge, _ = Judge.objects.select_for_update().get_or_create(project=project, name=name)
    if existing := judge.versions.filter(digest=digest).first():
        return existing
    number = max(judge.versions.values_list("number", flat=True), default=0) + 1
    version = judge.versions.create(number=number, digest=digest, rubric_version=rubric_version, **fields)
    if not version.imported:
        classify_wording(version)
    return version


def _build_member_spec(spec: JudgeSpec, model: str) -> JudgeSpec:
    """Each panel member is a separate judge, so that it is also measured alone."""
    name = f"{spec.name[:100]} / {model[:97]}"
    return spec.model_copy(update={"name": name, "model": model, "panel": []})


def _check_examples(project: Project, spec: JudgeSpec, rubric: RubricSpec) -> None:
    criteria = {normalize_name(criterion.id): criterion for criterion in rubric.criteria}
    cases = Case.objects.filter(dataset__project=project, erased=False)
    for index, example in enumerate(spec.examples):
        if example.source_case is not None and not cases.filter(pk=example.source_case).exists():
            raise InputError(
                Problem(f"this project has no case {example.source_case}", field=f"examples.{index}.source_case")
            )
        criterion = criteria.get(normalize_name(example.criterion))
        if criterion is None:
            message = f"the rubric has no criterion {example.criterion!r}"
            raise InputError(Problem(message, field=f"examples.{index}.criterion"))
        if criterion.get_level_score(example.level) is None:
            message = f"{example.level!r} is not among the levels {', '.join(criterion.names)}"
            raise InputError(Problem(message, field=f"examples.{index}.level"))
