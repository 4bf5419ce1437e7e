"""Resolve the judge version and criterion of each soft rule."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from cases.models import Run
from evalcore.errors import InputError, Problem
from evalcore.rubric_spec import normalize_name
from evalcore.tabular.problems import format_value_list
from judging.models import ORDINARY, JudgeVersion
from projects.models import Project
from reporting.gates.policy import SoftRule
from rubrics.models import Criterion


class RuleTarget(NamedTuple):
    rule: SoftRule
    version: JudgeVersion
    criterion: Criterion


def resolve_rule_targets(
    project: Project, rules: Sequence[SoftRule], run: Run, version_ids: Collection[int]
) -> list[RuleTarget]:
    requested_versions = JudgeVersion.objects.filter(judge__project=project, id__in=version_ids)
    names = list(requested_versions.values_list("judge__name", flat=True))
    if len(names) < len(set(version_ids)):
        raise InputError(Problem("includes a judge version that is not in this project", field="version_ids"))
    # Otherwise an edited and renamed judge would pass on the evidence for its previous name.
    if unused := sorted(set(names) - {rule.judge for rule in rules}):
        raise InputError(
            f"No rule of the policy names the judge {format_value_list(unused)}, so it would not be tested."
        )
    return [_resolve_rule_target(project, rule, run, version_ids, f"soft.{index}") for index, rule in enumerate(rules)]


def _resolve_rule_target(
    project: Project, rule: SoftRule, run: Run, version_ids: Collection[int], field: str
) -> RuleTarget:
    judge = project.judges.filter(name=rule.judge).first()
    if judge is None:
        names = list(project.judges.order_by("name").values_list("name", flat=True))
        hint = f"it has {format_value_list(names)}" if names else "judge the run first"
        raise InputError(Problem(f"the project has no judge {rule.judge!r}; {hint}", field=f"{field}.judge"))
    versions = judge.versions.select_related("rubric_version", "judge").order_by("-number")
    if rule.judge_version:
        versions = versions.filter(number=rule.judge_version)
    version = _select_judge_version(list(versions), run, version_ids)
    if version is None:
        raise InputError(
            Problem(f"{judge.name} has no version {rule.judge_version or 'yet'}", field=f"{field}.judge_version")
        )
    criteria = version.rubric_version.criteria
    key = normalize_name(rule.criterion)
    criterion = next((candidate for candidate in criteria if normalize_name(candidate.key) == key), None)
    if criterion is None:
        known_keys = format_value_list([candidate.key for candidate in criteria])
        message = f"{version} does not score {rule.criterion!r}; it scores {known_keys}"
        raise InputError(Problem(message, field=f"{field}.criterion"))
    if problems := [Problem(reason, field=f"{field}.{key}") for key, reason in rule.iter_scale_errors(criterion.spec)]:
        raise InputError(problems)
    return RuleTarget(rule, version, criterion)


def _select_judge_version(
    versions: list[JudgeVersion], run: Run, requested_ids: Collection[int]
) -> JudgeVersion | None:
    """Return the requested version, or else the last to judge `run`, which may not be the current one."""
    versions = [version for version in versions if version.id in requested_ids] or versions
    if len(versions) < 2:
        return next(iter(versions), None)
    if last := run.judge_runs.filter(version__in=versions, purpose=ORDINARY, scope="").order_by("id").last():
        return last.version
    scored_version_ids = set(run.judgment_sets.values_list("version", flat=True))
    scored = (candidate for candidate in versions if candidate.id in scored_version_ids)
    return next(
        chain(scored, (candidate for candidate in versions if candidate.id == candidate.judge.current_id), versions)
    )
