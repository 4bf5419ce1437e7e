"""Simulations behind `benchmarks.drop_errors` and its seeded tests."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

import numpy as np

from calibration.estimates.estimation_data import EstimationData
from calibration.evidence.arrays import Evidence, JudgeScores
from calibration.evidence.file_loader import read_evidence
from evalcore.rubric_spec import CriterionSpec
from evalcore.stats.aggregation import Floats, Ints
from evalcore.tabular.source import InputSource
from reporting.gates.schemas import GateOutcome
from reporting.gates.scored_run import ScoredRun
from reporting.gates.soft_decisions import decide_drop
from testkit.simulations.gate_errors import CRITERION, TRUSTED, build_error_rate_lookup, build_evidence, build_rule
from testkit.simulations.labelled_sets import read_data_directory

ORDINAL = CriterionSpec(
    id="good", question="Good?", scale="ordinal", levels=[{"value": level} for level in range(1, 6)]
)


@dataclass(frozen=True)
class DropScenario:
    """Top-level outputs fall by one level. `confusion` gives the judge's level (columns) for people's (rows)."""

    name: str
    criterion: CriterionSpec
    level_shares: tuple[float, ...]
    confusion: tuple[tuple[float, ...], ...]

    def sample_levels(self, rng: np.random.Generator, size: int) -> Ints:
        return rng.choice(len(self.level_shares), size, p=self.level_shares)

    def sample_scores(self, rng: np.random.Generator, levels: Ints) -> Floats:
        judged = (rng.random(len(levels))[:, None] > np.cumsum(self.confusion, axis=1)[levels, :-1]).sum(axis=1)
        return np.array(self.criterion.points)[judged]


LENIENT = DropScenario("lenient binary", CRITERION, (0.25, 0.75), ((0.66, 0.34), (0.02, 0.98)))
RARE_FAILURES = DropScenario("rare failures", CRITERION, (0.07, 0.93), ((0.7, 0.3), (0.005, 0.995)))
BLIND_AT_TOP = DropScenario(
    "ordinal, 4 scored as 5",
    ORDINAL,
    (0.1, 0.1, 0.2, 0.2, 0.4),
    ((0.9, 0.1, 0, 0, 0), (0.1, 0.8, 0.1, 0, 0), (0, 0.1, 0.8, 0.1, 0), (0, 0, 0, 0.1, 0.9), (0, 0, 0, 0.1, 0.9)),
)


def build_run(criterion: CriterionSpec, cases: Ints, scores: Floats, content: Ints) -> ScoredRun:
    return ScoredRun("run", len(cases), EstimationData(build_evidence(criterion, cases, scores, content=content)), 1)


def simulate_drop(
    rng: np.random.Generator,
    scenario: DropScenario,
    size: int,
    label_count: int,
    drop: float,
    max_drop: float,
    reworded_share: float = 0,
) -> GateOutcome:
    """People's score falls by `drop`, rounded up to whole outputs. `reworded_share` change only their text."""
    criterion, cases = scenario.criterion, np.arange(size)
    levels = scenario.sample_levels(rng, label_count)
    labelled = build_evidence(
        criterion, np.arange(label_count), scenario.sample_scores(rng, levels), np.array(criterion.points)[levels]
    )
    old_levels = scenario.sample_levels(rng, size)
    top = np.flatnonzero(old_levels == len(criterion.points) - 1)
    is_broken = np.isin(cases, rng.permutation(top)[: int(np.ceil(drop * size - 1e-9))])
    is_changed = is_broken | (rng.random(size) < reworded_share)
    old_scores = scenario.sample_scores(rng, old_levels)
    new_scores = np.where(is_changed, scenario.sample_scores(rng, old_levels - is_broken), old_scores)
    run = build_run(criterion, cases, new_scores, 1 + cases + size * is_changed)
    baseline = build_run(criterion, cases, old_scores, 1 + cases)
    return decide_drop(build_rule(max_drop=max_drop), TRUSTED, run, baseline, build_error_rate_lookup(labelled)).outcome


def count_decisions(evidence: Evidence, judge: JudgeScores, systems: list[Ints], max_drop: float) -> Counter[str]:
    """Gate every ordered pair of `systems`, each given as rows of the fully labelled `evidence`."""
    cases, counts = evidence.items.case.codes, Counter[str]()
    get_error_rates = build_error_rate_lookup(replace(evidence, judges=(judge,)))
    runs = [(rows, build_run(evidence.criterion, cases[rows], judge.mean[rows], 1 + rows)) for rows in systems]
    for (new_rows, run), (old_rows, baseline) in permutations(runs, 2):
        new_mean, old_mean = (
            evidence.mean[rows[np.isin(cases[rows], cases[other])]].mean()
            for rows, other in ((new_rows, old_rows), (old_rows, new_rows))
        )
        expected = GateOutcome.PASS if new_mean - old_mean >= -max_drop else GateOutcome.FAIL
        result = decide_drop(build_rule(max_drop=max_drop), TRUSTED, run, baseline, get_error_rates)
        is_decided = result.outcome is not GateOutcome.INCONCLUSIVE
        counts.update(
            pairs=1,
            covered=int(not result.figure or result.figure.low <= new_mean - old_mean <= result.figure.high),
            decided=int(is_decided),
            wrong=int(is_decided and result.outcome is not expected),
        )
    return counts


def count_nq301_decisions(directory: Path) -> Iterator[tuple[str, Counter[str]]]:
    """The 48 answers that match no labelled output are left out of their runs."""
    names = ("rubric.yaml", "human.csv", "judges.csv", "outputs.jsonl")
    [evidence] = read_evidence(*(InputSource.from_path(directory / name) for name in names)).evidence
    row_by_key = {key: row for row, key in enumerate(evidence.items.key)}
    rulings, systems = evidence.rulings.copy(), defaultdict(list)
    for record in csv.DictReader((directory / "adjudicated.csv").read_text().splitlines()):
        rulings[row_by_key[record["output_id"]]] = record["score"] == "pass"
    for record in csv.DictReader((directory / "system_answers.csv").read_text().splitlines()):
        if record["output_id"]:
            systems[record["system"]].append(row_by_key[record["output_id"]])
    evidence = replace(evidence, rulings=rulings)
    for judge in evidence.judges:
        yield judge.name, count_decisions(evidence, judge, list(map(np.array, systems.values())), 0.03)


def count_hanna_decisions(directory: Path) -> Iterator[tuple[str, Counter[str]]]:
    """Every output differs between two systems. The first prompt of each model is the judge."""
    for evidence in read_data_directory(directory).evidence:
        systems = [
            np.flatnonzero(evidence.items.system.codes == code) for code in np.unique(evidence.items.system.codes)
        ]
        judges = [judge for judge in evidence.judges if judge.name.endswith("prompt1")]
        counts = (count_decisions(evidence, judge, systems, 0.2) for judge in judges)
        yield evidence.criterion.id, sum(counts, Counter[str]())
