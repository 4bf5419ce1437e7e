"""A panel's raw and mapped predictions for each item. Imports no Django."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from calibration.estimates.estimands import Estimand
from calibration.evidence.arrays import Evidence
from evalcore.scales import Scale
from evalcore.stats.aggregation import Flags, Floats, Ints, compute_mode_shares, find_nearest_levels
from evalcore.stats.features import impute_missing_scores
from evalcore.stats.score_maps import NominalMap, OrderedMap, fit_nominal_map, fit_ordered_map


@dataclass(frozen=True)
class PanelPrediction:
    """An answer for each item, as shares over the rubric's levels, and an expected score from 0 to 1."""

    answers: Floats
    expected: Floats


@dataclass(frozen=True)
class PanelScores:
    """The scores of all judges in `evidence`, as the input of a score map."""

    evidence: Evidence
    scores: Floats
    ascending_levels: Ints  # level indexes, from the lowest score

    @classmethod
    def from_evidence(cls, evidence: Evidence) -> Self:
        estimands, size = Estimand.list_for_criterion(evidence.criterion), len(evidence.items)
        scores = np.vstack([estimand.get_judge_scores(evidence.judges, size) for estimand in estimands])
        return cls(evidence, scores, np.argsort(evidence.criterion.points))

    @property
    def scale(self) -> Scale:
        return self.evidence.criterion.scale

    @property
    def scored(self) -> Flags:
        return np.isfinite(self.scores).sum(axis=0) > 0

    def predict_raw(self, member: int | None = None) -> PanelPrediction:
        """Return the prediction of judge `member`, using the panel's where it has no score or `member` is None."""
        panel = self._panel_prediction
        if member is None:
            return panel
        judge, estimand = (self.evidence.judges[member], Estimand.list_for_criterion(self.evidence.criterion)[0])
        (scores,) = estimand.get_judge_scores([judge], len(self.evidence.items))
        answers = np.where(judge.scored[:, None], judge.answer, panel.answers)
        return PanelPrediction(answers, np.where(judge.scored, scores, panel.expected))

    @cached_property
    def _panel_prediction(self) -> PanelPrediction:
        """The judges' mean, with the nearest level on an ordinal scale and the majority level otherwise."""
        criterion, mean = self.evidence.criterion, impute_missing_scores(self.scores).mean(axis=0)
        if not self.scale.is_graded:
            counts = np.sum([judge.answer for judge in self.evidence.judges], axis=0)
            return PanelPrediction(compute_mode_shares(counts), mean)
        estimand = Estimand(criterion)
        levels = find_nearest_levels(estimand.lowest + mean * estimand.span, criterion.points)
        return PanelPrediction(self._encode_one_hot(levels), mean)

    @cached_property
    def votes(self) -> Floats:
        """A row per level and judge. A pairwise tie is its own category, not the midpoint of the other two."""
        criterion, size = self.evidence.criterion, len(self.evidence.items)
        levels = (Estimand(criterion, level) for level in range(len(criterion.levels)))
        return np.vstack([level.get_judge_scores(self.evidence.judges, size) for level in levels])

    def fit_parameters(self, rows: Ints) -> dict[str, Any]:
        human_answers, parameters = self.evidence.answer[rows], {}
        if self.scale.has_mean:
            means = Estimand(self.evidence.criterion).get_human_scores(self.evidence)[rows]
            fitted = fit_ordered_map(self.scores[:, rows], means, human_answers[:, self.ascending_levels])
            parameters["ordered"] = asdict(fitted)
        if not self.scale.is_ranked:
            parameters["nominal"] = asdict(fit_nominal_map(self.votes[:, rows], human_answers))
        return parameters

    def predict_mapped(self, parameters: dict[str, Any]) -> PanelPrediction:
        expected = np.full(len(self.evidence.items), np.nan)
        if "ordered" in parameters:
            fitted = OrderedMap(**parameters["ordered"])
            levels = self.ascending_levels[fitted.predict_levels(self.scores)]
            expected = fitted.predict_scores(self.scores)
        if "nominal" in parameters:
            levels = NominalMap(**parameters["nominal"]).predict_levels(self.votes)
        return PanelPrediction(self._encode_one_hot(levels), expected)

    def _encode_one_hot(self, levels: Ints) -> Floats:
        return np.eye(len(self.ascending_levels))[levels]
