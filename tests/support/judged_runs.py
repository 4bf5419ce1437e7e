"""Runs whose true quality is known, with a judge's scores and people's labels made from it."""

import random

from cases.runs.services import RunPushRequest, push_outputs
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file

RUBRIC = {
    "name": "quality",
    "criteria": [
        {
            "id": "correct",
            "question": "Is it right?",
            "scale": "binary",
            "levels": [{"value": "fail"}, {"value": "pass"}],
        }
    ],
}


def build_cases(size):
    return [
        {"id": f"c{n}", "input": f"Question {n}", "assertions": [{"type": "contains", "value": "answer"}]}
        for n in range(size)
    ]


def build_outputs(size, broken=()):
    return [{"case_id": f"c{n}", "output": "Nothing" if n in broken else f"An answer to {n}"} for n in range(size)]


def create_judged_run(
    access, name, quality=0.8, size=400, labels=0, judge=None, sample="random", judged=None, suffix=""
):
    """`judge(good, n)` gives the judge's level, or None for an error. By default it is wrong on one in 40.

    A bad output has other text than a good one. `suffix` is appended to every output.
    """
    good = [n < quality * size for n in range(judged or size)]
    rows = [
        row | {"output": row["output"] + "?" * (not one) + suffix}
        for row, one in zip(build_outputs(len(good)), good, strict=True)
    ]
    run = push_outputs(access, RunPushRequest(name=name, cases=build_cases(size), outputs=rows))[0]
    judge = judge or (lambda good, n: "pass" if good != (n % 40 == 7) else "fail")

    def import_rows(kind, rows, **options):
        rows = [{"output_id": f"c{n}", "criterion": "correct", **row} for n, row in rows]
        import_file(access, FileImport(kind=kind, run=name, file=rows, rubric=RUBRIC, **options))

    import_rows("judgments", [(n, {"judge": "strict", "score": judge(one, n)}) for n, one in enumerate(good)])
    if labels:
        drawn = random.Random(name).sample(range(len(good)), labels)
        import_rows(
            "labels", [(n, {"rater": "rater", "score": "pass" if good[n] else "fail"}) for n in drawn], sample=sample
        )
    return run
