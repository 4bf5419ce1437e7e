"""Simulations behind `benchmarks.estimate_coverage` and its seeded tests."""

from dataclasses import dataclass
from importlib.util import find_spec
from statistics import NormalDist

import numpy as np

from evalcore.stats.corrected_mean import MeanEstimate, WeightedSample, compute_max_margin, estimate_corrected_mean
from evalcore.stats.features import build_features
from evalcore.stats.round_weights import SamplingRound, build_weighted_sample
from evalcore.stats.sampling import draw_balanced_sample
from testkit.simulations.label_worth import compute_ppi_interval


@dataclass(frozen=True)
class ScoreModel:
    """People and a judge cut a normal quality into levels, and the judge's is correlated with people's."""

    shares: tuple[float, ...]
    correlation: float = 0.85
    case_size: int = 1  # the outputs of a case have half of their variance in common
    size: int = 3000

    @property
    def truth(self) -> float:
        return float(np.linspace(0, 1, len(self.shares)) @ self.shares)

    @property
    def cases(self) -> np.ndarray:
        return np.arange(self.size) // self.case_size

    def draw_run(self, rng: np.random.Generator, of_cases: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        of_cases = rng.normal(size=self.size) if of_cases is None else of_cases
        quality = (of_cases[self.cases] + rng.normal(size=self.size)) / 2**0.5
        seen = self.correlation * quality + (1 - self.correlation**2) ** 0.5 * rng.normal(size=self.size)
        cuts = [NormalDist().inv_cdf(share) for share in np.cumsum(self.shares)[:-1]]
        # The judge is also a little harsh.
        return np.searchsorted(cuts, quality) / len(cuts), np.searchsorted(cuts, seen - 0.2) / len(cuts)

    def estimate_mean(self, judge: np.ndarray, sample: WeightedSample) -> MeanEstimate:
        return estimate_corrected_mean(sample, build_features(judge[None]), self.cases, 1 / (len(self.shares) - 1))


def build_binary_score_model(rate: float, **options: float) -> ScoreModel:
    return ScoreModel((1 - rate, rate), **options)


def draw_random_labels(people: np.ndarray, labels: int, rng: np.random.Generator) -> WeightedSample:
    rows = rng.choice(len(people), labels, replace=False)
    return WeightedSample(rows, people[rows], np.ones(labels))


def simulate_random_sample(model: ScoreModel, labels: int, rng: np.random.Generator) -> dict[str, tuple[float, float]]:
    people, judge = model.draw_run(rng)
    sample = draw_random_labels(people, labels, rng)
    corrected, labels_only = (
        model.estimate_mean(judge, sample).to_interval(),
        estimate_corrected_mean(sample, None, model.cases).to_interval(),
    )
    found = {"corrected": (corrected.low, corrected.high), "labels only": (labels_only.low, labels_only.high)}
    if find_spec("ppi_py"):
        with np.errstate(all="ignore"):
            found["ppi-python"] = compute_ppi_interval(people, judge, sample.rows)[1:]
    return found


def simulate_unequal_sample(model: ScoreModel, labels: int, rng: np.random.Generator) -> dict[str, tuple[float, float]]:
    """Oversample the judge's fails 20 to 1, as an imported draw may. Plans stay within 4 to 1."""
    people, judge = model.draw_run(rng)
    chances = np.where(judge < 0.5, 20.0, 1.0)
    chances *= labels / chances.sum()
    drawn = rng.random(model.size) < chances
    draw = SamplingRound(np.ones(model.size, bool), np.flatnonzero(drawn), chances[drawn], 1 + judge[drawn])
    sample = build_weighted_sample([draw], np.where(drawn, people, np.nan))
    corrected, labels_only = (
        model.estimate_mean(judge, sample).to_interval(),
        estimate_corrected_mean(sample, None, model.cases).to_interval(),
    )
    return {"corrected": (corrected.low, corrected.high), "labels only": (labels_only.low, labels_only.high)}


def simulate_sequential_rounds(
    model: ScoreModel, margin: float, rng: np.random.Generator
) -> dict[str, tuple[float, float]]:
    """Draw adaptive rounds of 40 labels until the interval's half-width is within `margin`."""
    people, judge = model.draw_run(rng)
    signals, labels, rounds, sample = build_features(judge[None]), np.full(model.size, np.nan), [], None
    while True:
        frame = np.isnan(labels)
        picks = draw_balanced_sample(signals, np.flatnonzero(frame), 40, rng, sample)
        rounds.append(SamplingRound(frame, picks.rows, picks.probabilities, picks.strata))
        labels[picks.rows] = people[picks.rows]
        sample = build_weighted_sample(rounds, labels)
        if compute_max_margin(figure := estimate_corrected_mean(sample, signals, model.cases).to_interval()) <= margin:
            return {"corrected": (figure.low, figure.high)}


def simulate_difference(
    new: ScoreModel, old: ScoreModel, labels: int, rng: np.random.Generator
) -> dict[str, tuple[float, float]]:
    of_cases = rng.normal(size=new.size)
    runs = [(model, *model.draw_run(rng, of_cases)) for model in (new, old)]
    first, second = (
        model.estimate_mean(judge, draw_random_labels(people, labels, rng)) for model, people, judge in runs
    )
    figure = (first - second).to_interval(-1, 1)
    return {"corrected": (figure.low, figure.high)}
