"""Simulations behind `benchmarks.gate_errors` and its seeded tests."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist

import numpy as np

from calibration.agreement.schemas import JudgeVerdict
from calibration.agreement.verdict import compute_verdict
from calibration.estimates.estimands import Estimand
from calibration.estimates.estimation_data import EstimationData
from calibration.estimates.estimators import estimate_criterion
from calibration.estimates.paired import ErrorRateLookup, measure_error_rates
from calibration.evidence.arrays import (
    CategoricalColumn,
    Evidence,
    ItemArrays,
    JudgeScores,
    JudgmentArrays,
    LabelArrays,
    RaterIdentity,
)
from evalcore.rubric_spec import CriterionSpec
from evalcore.stats.interval import IntervalEstimate
from evalcore.stats.round_weights import SamplingRound
from reporting.gates.policy import SoftRule
from reporting.gates.schemas import GateOutcome
from reporting.gates.scored_run import ScoredRun
from reporting.gates.soft_decisions import decide_drop, decide_minimum

CRITERION = CriterionSpec(id="good", question="Good?", scale="binary", levels=[{"value": "no"}, {"value": "yes"}])
TRUSTED = JudgeVerdict.model_construct(judge="judge", verdict="trusted", kappa=IntervalEstimate(0.8, 0.7, 0.9, 200))


@dataclass(frozen=True)
class GateScenario:
    quality: float
    size: int
    labels: int = 0
    on_bad: str = "noisy"  # or "error", or "pass": what the judge does with a bad output
    per_case: int = 1

    def draw_run(self, rng: np.random.Generator, difficulty: np.ndarray | None = None) -> ScoredRun:
        """Draw a run. Half of the latent variance is `difficulty`, which runs on the same cases share."""
        case = np.arange(self.size) // self.per_case
        difficulty = rng.normal(size=self.size) if difficulty is None else difficulty
        good = (difficulty[case] + rng.normal(size=self.size)) / 2**0.5 < NormalDist().inv_cdf(self.quality)
        noise = rng.random(self.size)
        on_bad = {"noisy": noise < 0.15, "error": np.nan, "pass": 1}[self.on_bad]
        scores = np.where(good, noise > 0.03 if self.on_bad == "noisy" else 1, on_bad).astype(float)
        return ScoredRun("run", self.size, self._build_estimation_data(rng, case, good, scores), 1)

    def _build_estimation_data(
        self, rng: np.random.Generator, case: np.ndarray, good: np.ndarray, scores: np.ndarray
    ) -> EstimationData:
        drawn, zeros = np.sort(rng.choice(self.size, self.labels, replace=False)), np.zeros(self.size, int)
        labels = np.where(np.isin(np.arange(self.size), drawn), good, np.nan)
        draw = SamplingRound(zeros == 0, drawn, np.full(self.labels, self.labels / self.size), zeros[drawn])
        return EstimationData(build_evidence(CRITERION, case, scores, labels), rounds=[draw])


def build_evidence(
    criterion: CriterionSpec,
    cases: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray | None = None,
    content: np.ndarray | None = None,
) -> Evidence:
    """One run with a judge's `scores`. `labels` is NaN for an unlabelled item; `content` holds content hashes."""
    size = len(cases)
    rows, zeros, none = np.arange(size), np.zeros(size, int), np.full(size, np.nan)
    same = dict.fromkeys(("category", "system", "author", "author_b"), CategoricalColumn(("",), zeros))
    items = ItemArrays(
        **{"id": rows, "key": rows, "run": zeros, "length": zeros + 50.0, "length_b": none, **same},
        case=CategoricalColumn(build_case_names(int(cases.max()) + 1), cases),
        passed=none,
        audit=zeros == 0,
        content=zeros if content is None else content,
    )
    labels = none if labels is None else labels
    labelled = np.flatnonzero(~np.isnan(labels))
    label_rows = LabelArrays(labelled, labelled, zeros[labelled], labels[labelled], zeros[labelled] == 0)
    judge = JudgeScores("judge", criterion, size, JudgmentArrays(rows, scores, zeros, zeros > 0, zeros > 0), 1)
    return Evidence(criterion, items, (RaterIdentity("rater"),), label_rows, none, (judge,), {0: size})


@cache
def build_case_names(count: int) -> tuple[str, ...]:
    return tuple(f"{index:05}" for index in range(count))


def build_error_rate_lookup(labelled: Evidence) -> ErrorRateLookup:
    rates = measure_error_rates(labelled, labelled.judges[0], Estimand(labelled.criterion))
    return lambda judge, measure: rates


def build_rule(**limits: float) -> SoftRule:
    return SoftRule(criterion="good", judge="judge", **{"min_scored": 0.01, **limits})


def simulate_max_drop(rng: np.random.Generator, scenario: GateScenario, allowed: float, loss: float = 0) -> GateOutcome:
    difficulty = rng.normal(size=scenario.size)
    run, baseline = (
        replace(scenario, quality=scenario.quality - loss).draw_run(rng, difficulty),
        scenario.draw_run(rng, difficulty),
    )
    labelled = replace(scenario, size=200, labels=200, per_case=1).draw_run(rng).estimation_data.evidence
    return decide_drop(build_rule(max_drop=allowed), TRUSTED, run, baseline, build_error_rate_lookup(labelled)).outcome


def draw_scored_run(rng: np.random.Generator, scenario: GateScenario) -> ScoredRun:
    """A run with no labels borrows from three runs of the same quality, with 100 labels each."""
    run = scenario.draw_run(rng)
    if scenario.labels:
        return run
    earlier_estimates = [
        estimate_criterion(replace(scenario, labels=100, on_bad="noisy").draw_run(rng).estimation_data)
        for _ in range(3)
    ]
    return replace(run, estimation_data=replace(run.estimation_data, history=lambda: earlier_estimates))


def simulate_min_score(rng: np.random.Generator, scenario: GateScenario, min_score: float) -> GateOutcome:
    return decide_minimum(build_rule(min_score=min_score), TRUSTED, draw_scored_run(rng, scenario)).outcome


def simulate_errors_on_bad_outputs(rng: np.random.Generator, scenario: GateScenario) -> GateOutcome:
    """The minimum is one output above what this very run achieved."""
    run = draw_scored_run(rng, replace(scenario, on_bad="error"))
    return decide_minimum(build_rule(min_score=(run.count + 1) / scenario.size), TRUSTED, run).outcome


def simulate_passes_on_bad_outputs(rng: np.random.Generator, scenario: GateScenario) -> GateOutcome:
    """Simulate a judge that passes bad outputs, with its verdict computed from the run's labels."""
    run = replace(scenario, on_bad="pass").draw_run(rng)
    verdict = compute_verdict(run.estimation_data.evidence, run.judge, random_only=True)
    return decide_minimum(build_rule(min_score=scenario.quality + 0.01), verdict, run).outcome


def measure_outcome_shares(
    trials: int, trial: Callable[..., GateOutcome], *arguments: object
) -> dict[GateOutcome, float]:
    rng = np.random.default_rng(8)
    counts = Counter(trial(rng, *arguments) for _ in range(trials))
    return {outcome: 100 * counts[outcome] / trials for outcome in GateOutcome}
