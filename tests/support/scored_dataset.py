"""Outputs with labels and judgments, as rows that files and imports both take."""

import json

import numpy as np

from calibration.agreement.report import build_agreement_report
from calibration.agreement.schemas import AgreementThresholds
from calibration.evidence.file_loader import read_evidence
from cases.runs.services import RunPushRequest, push_outputs
from evalcore.tabular.source import InputSource
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import JudgeVersion

BINARY, STARS, PAIRWISE = ["fail", "pass"], [1, 2, 3, 4, 5], ["a", "tie", "b"]


class ScoredDataset:
    """`raters` and `judges` map a name to a level for each output. None leaves it out, and "" is an error."""

    def __init__(self, raters, judges, levels=BINARY, scale=None, **columns):
        scale = scale or {2: "binary", 3: "pairwise"}.get(len(levels), "ordinal")
        criterion = {"id": "good", "question": "Is it good?", "scale": scale, "levels": [{"value": v} for v in levels]}
        self.rubric = {"name": "quality", "criteria": [criterion]}
        size = max(map(len, [*raters.values(), *judges.values()]))
        self.outputs = [
            {"output_id": f"o{n}", "case_id": f"c{n}", "input": "A question?"}
            # Identical content counts once, so the texts differ. Their lengths do not.
            | (
                {"output_a": f"one {n:05}", "output_b": f"two {n:05}"}
                if scale == "pairwise"
                else {"output": f"An answer. {n:05}"}
            )
            | {name: values[n] for name, values in columns.items()}
            for n in range(size)
        ]
        if "output" in columns and "input" not in columns:
            for row in self.outputs:
                row["input"] = f"A question about {row['case_id']}?"
        self.labels = [row for name, scores in raters.items() for row in build_score_rows(scores, rater=name)]
        self.judgments = [row for name, scores in judges.items() for row in build_score_rows(scores, judge=name)]

    def load_evidence(self):
        sources = (InputSource(name, getattr(self, name)) for name in ("rubric", "labels", "judgments", "outputs"))
        return read_evidence(*sources).evidence[0]

    def compute_agreement(self, **standard):
        return build_agreement_report([self.load_evidence()], AgreementThresholds(**standard)).criteria[0]

    def compute_judge_agreement(self, **standard):
        return self.compute_agreement(**standard).judges[0]

    def write_file_arguments(self, directory):
        for name in ("rubric", "labels", "judgments", "outputs"):
            (directory / f"{name}.json").write_text(json.dumps(getattr(self, name)))
            yield from (f"--{name}", directory / f"{name}.json")

    def store_run(self, access, run="run", **options):
        """Returns the first judge's version."""
        self.run = push_outputs(access, RunPushRequest(name=run, outputs=self.outputs))[0]
        for kind in ("labels", "judgments"):
            self.import_rows(access, kind, getattr(self, kind), **options if kind == "labels" else {})
        return JudgeVersion.objects.filter(judge__project=access.project).order_by("pk").first()

    def import_rows(self, access, kind, rows, **options):
        if rows:
            import_file(access, FileImport(kind=kind, run=self.run.name, file=rows, rubric=self.rubric, **options))


def build_score_rows(scores, **fields):
    return [
        {"output_id": f"o{n}", "criterion": "good", "score": score, **fields}
        for n, score in enumerate(scores)
        if score is not None
    ]


def draw_true_scores(size, levels=BINARY, seed=0):
    return [levels[n] for n in np.random.default_rng(seed).integers(len(levels), size=size)]


def add_noise(scores, rate, levels=BINARY, seed=1):
    """With this chance, a score is replaced by any level."""
    swap = np.random.default_rng([seed, 1]).random(len(scores)) < rate
    return [
        other if swapped else score
        for score, other, swapped in zip(scores, draw_true_scores(len(scores), levels, seed), swap, strict=True)
    ]
