"""Create a score map from a project's labels, and apply one to a run."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

import numpy as np
from django.core.cache import cache
from django.db import transaction
from pydantic import Field

from calibration.calibrated_judges.panel_scores import PanelScores
from calibration.calibrated_judges.score_map_fit import ScoreMapReport, fit_and_evaluate_map
from calibration.estimates.estimands import Estimand
from calibration.estimates.item_lists import ListedItem
from calibration.estimates.lookups import CriterionChoice, list_judged_criteria, list_scoring_versions
from calibration.estimates.result_cache import CacheKeyBuilder
from calibration.estimates.selectors import load_judge_evidence
from calibration.models import ScoreMap
from cases.models import Run
from evalcore.errors import ConflictError, InputError, Problem
from evalcore.rubric_spec import CriterionSpec
from evalcore.schema import Id
from evalcore.stats.aggregation import Floats, Ints
from judging.models import JudgeVersion
from projects.access import Access
from rubrics.models import Criterion


class ScoreMapRequest(CriterionChoice):
    judges: list[str] = Field([], max_length=100, description="By name, in their current versions. Default: all.")
    version_ids: list[Id] = Field([], max_length=100, description="In place of `judges`, for other versions.")


class ScoreMapResponse(ScoreMapReport):
    id: int
    criterion: str
    criterion_id: int
    created_at: datetime
    sentence: str


class MappedItem(ListedItem):
    """If a map was not adopted, `level` or `expected` is the best raw prediction."""

    raw: float | None = Field(None, description="The judges' mean. Null where none gave a score.")
    level: str | None = None
    expected: float | None = None


def create_score_map(access: Access, request: ScoreMapRequest) -> ScoreMap:
    criterion = request.resolve_criterion(list_judged_criteria(access.project), "anything")
    version_ids = [version.pk for version in _resolve_versions(criterion, request)]
    parameters, report = fit_and_evaluate_map(load_judge_evidence(criterion, version_ids))
    with transaction.atomic():
        score_map = access.project.scoremaps.create(
            criterion=criterion, parameters=parameters, report=report.model_dump(mode="json")
        )
        score_map.versions.set(version_ids)
    return score_map


def serialize_score_map(score_map: ScoreMap) -> ScoreMapResponse:
    report = ScoreMapReport.model_validate(score_map.report)
    evaluations = {"levels": report.levels} | ({"expected scores": report.expected} if report.expected else {})
    adopted = " and ".join(name for name, evaluation in evaluations.items() if evaluation.adopted)
    not_adopted = " and ".join(name for name, evaluation in evaluations.items() if not evaluation.adopted)
    sentence = "Not adopted: a map must gain both in cross-validation and on the audit split. The raw scores stand."
    if adopted:
        sentence = f"Adopted for {adopted}."
        if not_adopted:
            sentence += f" It shows no sure gain in {not_adopted}, which stay raw."
    members = {name: each.member for name, each in evaluations.items() if each.member is not None}
    if best := ", and ".join(f"{report.judges[member]} for {name}" for name, member in members.items()):
        sentence += f" The raw scores are those of the panel's best member: {best}."
    return ScoreMapResponse(
        **dict(report),
        id=score_map.pk,
        criterion=score_map.criterion.key,
        criterion_id=score_map.criterion_id,
        created_at=score_map.created_at,
        sentence=sentence,
    )


@dataclass(frozen=True)
class MappedRun:
    """Predictions for the items that any of the map's judges scored."""

    criterion: CriterionSpec
    ids: Ints
    raw: Floats
    levels: Ints  # -1 where the judges tie
    expected: Floats

    def get_item_fields(self, item_id: int) -> dict[str, Any]:
        row = int(np.searchsorted(self.ids, item_id))
        if row == len(self.ids) or self.ids[row] != item_id:
            return {}
        level = self.criterion.names[self.levels[row]] if self.levels[row] >= 0 else None
        if not self.criterion.scale.has_mean:
            return {"level": level}
        return {"level": level, "raw": float(self.raw[row]), "expected": float(self.expected[row])}


def get_mapped_run(score_map: ScoreMap, run: Run) -> MappedRun:
    """Return the mapped run, cached because each page of a list requests it."""
    key = f"map-{score_map.pk}-{CacheKeyBuilder(score_map.project).build_key(run)}"
    return cast(MappedRun, cache.get_or_set(key, lambda: _apply_score_map(score_map, run)))


def _apply_score_map(score_map: ScoreMap, run: Run) -> MappedRun:
    report, criterion = ScoreMapReport.model_validate(score_map.report), score_map.criterion
    version_ids = list(score_map.versions.values_list("pk", flat=True))
    if len(version_ids) != len(report.judges):
        raise ConflictError(f"A judge version of score map {score_map.pk} has been deleted. Fit a new map.")
    evidence = load_judge_evidence(criterion, version_ids, run)
    if unscored_judges := [judge.title for judge in evidence.judges if not judge.scored.any()]:
        raise InputError(f"The score map requires scores from {', '.join(unscored_judges)} on run {run.name}.")
    panel, estimand = PanelScores.from_evidence(evidence), Estimand(criterion.spec)
    raw, mapped = panel.predict_raw(), panel.predict_mapped(score_map.parameters)
    levels, scores = (
        mapped if evaluation.adopted else panel.predict_raw(evaluation.member)
        for evaluation in (report.levels, report.expected or report.levels)
    )
    answers, expected = levels.answers, scores.expected
    scored = panel.scored
    return MappedRun(
        criterion.spec,
        ids=evidence.items.id[scored],
        raw=estimand.lowest + estimand.span * raw.expected[scored],
        levels=np.where(answers.max(axis=1) == 1, answers.argmax(axis=1), -1)[scored],
        expected=estimand.lowest + estimand.span * expected[scored],
    )


def _resolve_versions(criterion: Criterion, request: ScoreMapRequest) -> list[JudgeVersion]:
    scoring = list(list_scoring_versions(criterion))
    # Sort current versions last, so that they take precedence for a name.
    by_name = {each.judge.name: each for each in sorted(scoring, key=lambda v: v.judge.current_id == v.pk)}
    by_id = {version.pk: version for version in scoring}
    for field, requested, known in (("judges", request.judges, by_name), ("version_ids", request.version_ids, by_id)):
        if unknown := [each for each in requested if each not in known]:
            choices = ", ".join(map(str, known))
            message = f"{unknown[0]} has not scored {criterion.key}; these have: {choices}"
            raise InputError(Problem(message, field=field))
    chosen = {*(by_name[name] for name in request.judges), *(by_id[pk] for pk in request.version_ids)}
    return list(chosen or by_name.values())
