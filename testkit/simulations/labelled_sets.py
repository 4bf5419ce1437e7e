"""Directories of public labels as tasks, whose labels can be hidden and shown again.

A directory holds `rubric.yaml`, `human.csv` and `judges.csv`, and may hold `outputs.jsonl` or `items.csv`.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from calibration.estimates.estimation_data import EstimationData, build_estimation_data
from calibration.evidence.file_loader import FileEvidence, read_evidence
from calibration.sampling_plans.round_sizes import STRATA, PlanState, choose_next_round, draw_next_items
from evalcore.stats.corrected_mean import MIN_CASE_COUNT
from evalcore.stats.round_weights import SamplingRound
from evalcore.tabular.source import InputSource


@dataclass(frozen=True)
class LabelledTask:
    """One criterion, on the items that both people and a judge scored."""

    name: str
    whole: EstimationData
    first_judge: int  # the first in the file that gave any score

    @cached_property
    def truth(self) -> np.ndarray:
        """People's score of each item, from 0 to 1. On a nominal scale it is the first level's share."""
        return self.whole.estimands[0].get_human_scores(self.whole.evidence)

    def select_judge(self, position: int) -> LabelledTask:
        """Return this task with only the judge at `position`."""
        evidence = self.whole.evidence
        return LabelledTask(self.name, EstimationData(replace(evidence, judges=(evidence.judges[position],))), 0)

    def reveal_labels(self, rounds: list[SamplingRound]) -> EstimationData:
        """Return the data with only the labels drawn in `rounds`. Features are shared."""
        evidence, shown = self.whole.evidence, np.zeros(self.whole.size, bool)
        for draw in rounds:
            shown[draw.rows] = True
        labels, rulings = (evidence.labels[shown[evidence.labels.item]], np.where(shown, evidence.rulings, np.nan))
        return replace(self.whole, evidence=replace(evidence, labels=labels, rulings=rulings), rounds=rounds)

    def reveal_sample(self, rows: np.ndarray) -> EstimationData:
        size, count = self.whole.size, len(rows)
        return self.reveal_labels(
            [SamplingRound(np.ones(size, bool), rows, np.full(count, count / size), np.zeros(count))]
        )

    def simulate_plan(
        self, rng: np.random.Generator, labels: int | None = None, margin: float | None = None
    ) -> EstimationData:
        """Follow the planner's advice, round by round, until it says to stop."""
        rounds: list[SamplingRound] = []
        while True:
            estimation_data = self.reveal_labels(rounds)
            frame = ~estimation_data.evidence.labelled
            advice = choose_next_round(
                estimation_data, margin, labels and labels - int((~frame).sum()), int(frame.sum())
            )
            if advice.state is not PlanState.NEXT_ROUND:
                return estimation_data
            picks = draw_next_items(estimation_data, frame, advice.count, rng)
            rounds = [*rounds, SamplingRound(frame, picks.rows, picks.probabilities, np.array(STRATA)[picks.strata])]


@cache
def read_data_directory(directory: Path) -> FileEvidence:
    outputs = next((directory / name for name in ("outputs.jsonl", "items.csv") if (directory / name).exists()), None)
    sources = (InputSource.from_path(directory / name) for name in ("rubric.yaml", "human.csv", "judges.csv"))
    return read_evidence(*sources, InputSource.from_path(outputs) if outputs else None)


def load_tasks(directory: Path, criterion: str = "") -> list[LabelledTask]:
    files, tasks = read_data_directory(directory), []
    for position, evidence in enumerate(files.evidence):
        if criterion in ("", evidence.criterion.id) and evidence.judges:
            keep = evidence.filter_blind().labelled & np.any([judge.asked for judge in evidence.judges], axis=0)
            name, filtered = f"{directory.name} {evidence.criterion.id}", evidence.select_items(keep)
            judges = tuple(judge for judge in filtered.judges if judge.scored.any())
            if not judges or len(np.unique(filtered.items.case.codes)) < MIN_CASE_COUNT:
                print(f"{name}: left out, as fewer than {MIN_CASE_COUNT} cases have labels and judges' scores")
                continue
            estimation_data = build_estimation_data([each.select_items(keep) for each in files.evidence])[position]
            names = [judge.name for judge in judges]
            listed = (row.judge for row in files.scores.judgments if row.criterion == evidence.criterion.id)
            first = next(names.index(judge) for judge in listed if judge in names)
            tasks.append(LabelledTask(name, replace(estimation_data, evidence=replace(filtered, judges=judges)), first))
    return tasks
