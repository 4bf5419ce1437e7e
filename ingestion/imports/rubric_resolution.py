"""Choose the rubric for a file's scores. An inferred rubric is extended, so that a judge's scores pool."""

from django.db.models import Exists, F, OuterRef, QuerySet

from calibration.models import DriftResult, Escalation, FrozenVerdict, JudgeProposal, SamplingPlan, ScoreMap
from cases.models import Run
from evalcore.errors import NotFoundError
from evalcore.formats.score_sheets import ParsedScores, read_rubric
from evalcore.formats.score_sheets.cells import DEFAULT_CRITERION
from evalcore.formats.score_sheets.rubric_inference import INFERRED_SUFFIX
from evalcore.rubric_spec import CriterionSpec, RubricSpec, normalize_name
from evalcore.tabular.cells import parse_number
from evalcore.tabular.problems import quote_value
from ingestion.exports.archive import ArchiveHeader
from ingestion.imports.schemas import FileImport
from judging.models import DeletedLabel, DiagnosticJudgment, JudgeVersion, Judgment, JudgmentSet, LabelReveal
from judging.versions import extend_imported_judge
from labeling.models import Label, LabelExposure, Queue, Ruling
from projects.models import Project
from rubrics.models import Criterion, RubricVersion

_USUAL_SCALE_MAXIMUMS = (5, 10, 100)
# The models that refer to a criterion: rows that move to the widened one, and results that prevent widening.
MOVED_MODELS = (Label, Ruling, LabelExposure, Judgment, LabelReveal, DeletedLabel)
BLOCKING_MODELS = (SamplingPlan, ScoreMap, Escalation, FrozenVerdict, DriftResult, JudgeProposal, DiagnosticJudgment)


def resolve_rubric(
    project: Project, file_import: FileImport, run: Run | None, notices: list[str], archive: ArchiveHeader | None
) -> RubricSpec | None:
    """Return the requested rubric, or else the run's existing one, so that old and new scores share criteria."""
    if file_import.rubric:
        return read_rubric(file_import.rubric)
    if file_import.rubric_name:
        rubric = project.rubrics.filter(name=file_import.rubric_name).select_related("current").first()
        if rubric is None or rubric.current is None:
            raise NotFoundError(f"There is no file or stored rubric named {quote_value(file_import.rubric_name)}.")
        return rubric.current.spec
    if archive and archive.rubric:
        return archive.rubric
    if version := run and _filter_scored_versions(run).first():
        notices.append(f"Used the rubric {quote_value(version.spec.name)}, on which the run is already scored.")
        return version.spec
    return None


def _filter_scored_versions(run: Run) -> QuerySet[RubricVersion]:
    labelled = Label.objects.filter(item__run=run, criterion__rubric_versions=OuterRef("pk"))
    judged = Judgment.objects.filter(item__run=run, version__rubric_version=OuterRef("pk"))
    versions = RubricVersion.objects.filter(rubric__project=run.project)
    return versions.filter(Exists(labelled) | Exists(judged)).order_by("-pk")


def find_equivalent_rubric(project: Project, inferred: RubricSpec, judge_names: set[str]) -> RubricSpec | None:
    """Return a stored rubric with all criteria and levels of `inferred`. A duplicate would split the labels."""
    rubrics = project.rubrics.select_related("current").order_by("-pk")
    if any(criterion.id == DEFAULT_CRITERION for criterion in inferred.criteria):
        # The default id does not identify the question, but the same judge column does.
        imported = JudgeVersion.objects.filter(judge__name__in=judge_names, imported=True)
        rubrics = rubrics.filter(versions__judge_versions__in=imported)
    for rubric in rubrics:
        assert rubric.current
        stored = {normalize_name(c.id): c for c in rubric.current.spec.criteria}
        if all(
            normalize_name(c.id) in stored and covers_scale(stored[normalize_name(c.id)], c) for c in inferred.criteria
        ):
            return rubric.current.spec
    return None


def find_rubric_extension(project: Project, scores: ParsedScores) -> tuple[RubricSpec, list[Criterion]] | None:
    """Return the union of `scores.rubric` and its judges' stored inferred rubric, and the criteria it widens.

    Return None if they share no criterion, or if a shared one is on another scale.
    """
    imported = JudgeVersion.objects.filter(imported=True, judge__name__in=set(scores.judgments.judge))
    rubrics = project.rubrics.filter(name__endswith=INFERRED_SUFFIX, versions__judge_versions__in=imported)
    for rubric in rubrics.distinct().order_by("-pk"):
        assert rubric.current
        if extension := _merge_rubrics(rubric.current, scores.rubric):
            return extension
    return None


def move_scores(widened: list[Criterion], version: RubricVersion) -> None:
    """Move all scores on the `widened` criteria to those of `version`. A score is its level's number on both."""
    by_key = {criterion.key: criterion for criterion in version.criteria}
    for old in widened:
        new = by_key[old.key]
        for model in MOVED_MODELS:
            model._base_manager.filter(criterion=old).update(criterion=new)
        JudgmentSet.objects.filter(criterion=old).update(criterion=new, revision=F("revision") + 1)
        new.draws.add(*old.draws.all())
        old.draws.clear()
        for judge_version in JudgeVersion.objects.filter(rubric_version__members=old):
            extend_imported_judge(judge_version, version)


def _merge_rubrics(stored: RubricVersion, inferred: RubricSpec) -> tuple[RubricSpec, list[Criterion]] | None:
    added = {normalize_name(spec.id): spec for spec in inferred.criteria}
    criteria, widened = [], []
    for criterion in stored.criteria:
        content, spec = criterion.content, added.pop(normalize_name(criterion.key), None)
        if spec and not covers_scale(criterion.spec, spec):
            if not (_is_wider_scale(spec, criterion.spec) and _has_only_imported_scores(criterion, stored)):
                return None
            levels = dict(zip(criterion.spec.names, content["levels"], strict=True))
            names = sorted({*levels, *spec.names}, key=float)
            content = content | {"levels": [levels.get(name, {"value": name}) for name in names]}
            widened.append(criterion)
        criteria.append(content)
    if len(added) == len(inferred.criteria):
        return None
    criteria += [spec.model_dump(mode="json") for spec in added.values()]
    return RubricSpec.parse(stored.content | {"criteria": criteria}), widened


def covers_scale(stored: CriterionSpec, inferred: CriterionSpec) -> bool:
    """Return whether `stored` has every level of `inferred` and, if both are numeric, the same usual maximum."""
    if not set(map(normalize_name, inferred.names)) <= set(map(normalize_name, stored.names)):
        return False
    return not (_is_numeric_scale(stored) and _is_numeric_scale(inferred)) or _is_wider_scale(stored, inferred)


def _is_numeric_scale(spec: CriterionSpec) -> bool:
    return spec.scale.is_graded and None not in map(parse_number, spec.names)


def _is_wider_scale(new: CriterionSpec, old: CriterionSpec) -> bool:
    """1..4 and 1..5 are one scale. 1..5 and 1..10 are two, and pooling them would inflate agreement."""
    if not (_is_numeric_scale(new) and _is_numeric_scale(old)):
        return False
    maximums = max(new.points), max(old.points)
    return all((maximums[0] <= limit) == (maximums[1] <= limit) for limit in _USUAL_SCALE_MAXIMUMS)


def _has_only_imported_scores(criterion: Criterion, current: RubricVersion) -> bool:
    """Return whether no rater, model, fitted result or other rubric depends on the criterion's levels."""
    versions = list(JudgeVersion.objects.filter(rubric_version__members=criterion))
    judged = JudgeVersion.objects.filter(judge__in=[version.judge_id for version in versions])
    return not (
        any(not v.imported or not set(v.rubric_version.criteria) <= set(current.criteria) for v in versions)
        or judged.count() > len({version.judge_id for version in versions})
        or criterion.rubric_versions.exclude(rubric=current.rubric_id).exists()
        or Queue.objects.filter(rubric_version__members=criterion).exists()
        or any(model.objects.filter(criterion=criterion).exists() for model in BLOCKING_MODELS)
    )
