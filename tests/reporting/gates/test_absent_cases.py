import pytest

from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from reporting.gates.baselines import BaselineChoice
from reporting.gates.policy import GatePolicy
from reporting.gates.services import evaluate_gate
from tests.support.judged_runs import RUBRIC


@pytest.mark.parametrize(("omitted_count", "expected"), [(0, "pass"), (4, "pass"), (30, "inconclusive")])
def test_max_drop_counts_omitted_baseline_cases_at_their_worst(access, make_run, omitted_count, expected):
    def create_run(name, size, **sources):
        run = make_run(name, size)
        rows = [
            {"output_id": f"c{n}", "criterion": "correct", "score": "pass" if n % 4 else "fail"} for n in range(size)
        ]
        for kind, source in sources.items():
            scores = [row | source for row in rows]
            import_file(access, FileImport(kind=kind, run=name, file=scores, rubric=RUBRIC))
        return run

    create_run("old", 400, judgments={"judge": "strict"}, labels={"rater": "simulated"})
    run = create_run("new", 400 - omitted_count, judgments={"judge": "strict"})
    policy = GatePolicy.parse({"soft": [{"criterion": "correct", "judge": "strict", "max_drop": 0.05}]})

    gate = evaluate_gate(access, run, policy, BaselineChoice(baseline="old"))

    assert gate.outcome == expected
