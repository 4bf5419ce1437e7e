"""The projects that are swept, and the files that they are made from."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from evalsite.client import Client
from testkit import workload

RATERS = ["script-a", "script-b"]
HARD = {"min_pass_rate": 0.5, "max_regressions": 0}
POLICY = {"hard": HARD, "soft": [{"criterion": "quality-0", "judge": "offline", "min_score": 2.5}]}


@dataclass(frozen=True)
class ProjectProfile:
    outputs: int
    labelled: int
    runs: int = 2
    criteria: int = 3
    judges: int = 2

    def __str__(self) -> str:
        return f"{self.runs} runs of {self.outputs:,} outputs, {self.criteria} criteria, {self.judges} judges"

    @property
    def keys(self) -> list[str]:
        return [f"quality-{n}" for n in range(self.criteria)]

    @property
    def rubric(self) -> workload.Row:
        scale = {"scale": "ordinal", "levels": [{"value": level} for level in range(1, 6)]}
        criteria = [{"id": key, "question": f"How is its {key}?"} | scale for key in self.keys]
        return {"name": "quality", "criteria": criteria}


PROFILES = {
    "100": ProjectProfile(100, labelled=80),
    "10000": ProjectProfile(10_000, labelled=800),
    "100000": ProjectProfile(100_000, labelled=800),
    "wide": ProjectProfile(1000, labelled=80, runs=100, criteria=20, judges=10),
}


class SimulatedRun:
    """A run's outputs, one in 50 of them long, and simulated scores that scatter around each one's quality."""

    def __init__(self, profile: ProjectProfile, seed: int) -> None:
        self.profile, self.seed, self.rng = profile, seed, random.Random(seed)
        self.quality = [self.rng.uniform(1, 5) for _ in range(profile.outputs)]

    def build_outputs(self) -> list[workload.Row]:
        rows = workload.build_outputs(self.profile.outputs, self.seed)
        for row in rows:
            row["output"] += f" #{self.seed}"  # Identical content in another run would share its exposures.
        for row in rows[::50]:
            row["output"] += " A long afterword." * 500
        return rows

    def generate_judgments(self, judges: int) -> Iterator[workload.Row]:
        return self._generate_scores("judge", [f"judge-{n}" for n in range(judges)], range(self.profile.outputs))

    def generate_labels(self) -> Iterator[workload.Row]:
        return self._generate_scores(
            "rater", RATERS, self.rng.sample(range(self.profile.outputs), self.profile.labelled)
        )

    def _generate_scores(self, role: str, names: list[str], items: Sequence[int]) -> Iterator[workload.Row]:
        for name, key, n in product(names, self.profile.keys, items):
            score = min(5, max(1, round(self.rng.gauss(self.quality[n], 0.6))))
            yield {"output_id": f"c{n}", "criterion": key, role: name, "score": score}


def write_files(profile: ProjectProfile, directory: Path) -> None:
    """The last run's files, which the commands are timed on."""
    scored, cases = SimulatedRun(profile, seed=0), workload.build_cases(profile.outputs)
    for name, rows in {
        "cases.jsonl": cases,
        "outputs.jsonl": scored.build_outputs(),
        "judgments.jsonl": scored.generate_judgments(profile.judges),
        "labels.jsonl": scored.generate_labels(),
        "rubric.json": [profile.rubric],
        "policy.json": [POLICY],
        "judge.json": [{"name": "offline", "model": "demo", "rubric": "rubric.json"}],
        "suite.json": [{"variants": [{"id": "brief", "prompt": "Be brief.\n{{input}}"}], "cases": cases}],
    }.items():
        workload.write_jsonl(directory / name, rows)


def store_earlier_runs(profile: ProjectProfile) -> None:
    """Every tenth has labels and one judge. The last of them is `baseline`, with labels and every judge."""
    with Client() as client:
        for number in range(1, profile.runs):
            is_last, scored = number == profile.runs - 1, SimulatedRun(profile, number)
            name = "baseline" if is_last else f"run-{number}"
            cases = workload.build_cases(profile.outputs) if number == 1 else None
            client.push(name, scored.build_outputs(), cases, dataset="cases")
            if is_last or number % 10 == 0:
                judgments = list(scored.generate_judgments(profile.judges if is_last else 1))
                client.import_scores("judgments", name, judgments, profile.rubric)
                client.import_scores("labels", name, list(scored.generate_labels()), profile.rubric, sample="random")
