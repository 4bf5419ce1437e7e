"""Typed API methods. Response schemas are imported lazily, so a command loads only those that it uses."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from evalcore.errors import NotFoundError
from evalcore.tabular.source import InputSource
from evalsite.client.connection import ApiConnection
lazy from cases.runs.schemas import PushedRunResponse, RunResponse
lazy from evalsite.client.judge_runs import build_judge_run_request, require_done, start_judge_run, wait_for_judge_run
lazy from ingestion.imports.schemas import ImportResult
lazy from judging.schemas import JudgeProgress
lazy from reporting.gates.schemas import GateReport
lazy from reporting.runs.schemas import RunReport

# A file path, or the file's content as rows or as one object.
type DataSource = str | PathLike[str] | InputSource | Iterable[Any]


def to_source(data: DataSource, name: str) -> InputSource:
    if isinstance(data, str | PathLike):
        return InputSource.from_path(Path(data))
    return data if isinstance(data, InputSource) else InputSource(name, data if isinstance(data, dict) else list(data))


class Client(ApiConnection):
    """One project, on the server at `url` or `EVALSITE_URL`, or else in the local data directory.

    A failure raises a subclass of `evalcore.errors.EvalsiteError`, whose `problems` name file, line and field.
    `get`, `post`, `each` and `request` reach the endpoints that have no method here.
    """

    def push(
        self,
        run: str,
        outputs: DataSource,
        cases: DataSource | None = None,
        *,
        dataset: str | None = None,
        branch: str | None = None,
        commit: str | None = None,
    ) -> PushedRunResponse:
        """Store a run and grade it with its cases' hard checks. Repeating the call stores nothing."""
        files = {
            "outputs": to_source(outputs, "outputs"),
            "cases": None if cases is None else to_source(cases, "cases"),
        }
        return PushedRunResponse.model_validate(
            self.post("runs/", name=run, dataset=dataset, branch=branch, commit=commit, **files)
        )

    def runs(self, branch: str | None = None, dataset: str | None = None) -> Iterator[RunResponse]:
        """Iterate over the runs, newest first."""
        return map(RunResponse.model_validate, self.each("runs/", branch=branch, dataset=dataset))

    def find_run(self, name: str) -> dict[str, Any]:
        matches = self.get("runs/", name=name)["results"]
        if not matches:
            raise NotFoundError(f"There is no run named {name!r} in this project.")
        return matches[0]

    def import_scores(
        self,
        kind: Literal["labels", "judgments", "rulings"],
        run: str,
        rows: DataSource,
        rubric: DataSource | None = None,
        *,
        sample: Literal["random"] | None = None,
    ) -> ImportResult:
        """Store all of the rows or none. `sample` declares the labelled outputs a random sample of the run."""
        files = {"file": to_source(rows, kind), "rubric": None if rubric is None else to_source(rubric, "rubric")}
        return ImportResult.model_validate(self.post("imports/", kind=kind, run=run, sample=sample, **files))

    def judge(
        self,
        run: str,
        judge: str | Path,
        *,
        budget_usd: float | None = None,
        on_progress: Callable[[JudgeProgress], object] | None = None,
    ) -> JudgeProgress:
        """Judge a run and wait. `judge` is a file or a stored judge's name."""
        run_request = build_judge_run_request(self, run, judge, budget_usd=budget_usd)
        return require_done(wait_for_judge_run(self, start_judge_run(self, run_request), on_progress=on_progress))

    def export(self, what: Literal["outputs", "labels", "judgments"], run: str) -> list[dict[str, Any]]:
        """Return the rows that `evalsite export` writes, as dicts."""
        with self.stream("GET", f"runs/{self.find_run(run)['id']}/export/{what}.jsonl") as response:
            return [json.loads(line) for line in response.read().splitlines()]

    def report(self, run: str) -> RunReport:
        """Return the run's hard results, soft scores and judge agreement."""
        return RunReport.model_validate(self.get(f"runs/{self.find_run(run)['id']}/report/"))

    def gate(
        self,
        run: str,
        policy: DataSource,
        baseline: str | None = None,
        *,
        baseline_branch: str | None = None,
        allow_missing_baseline: bool = False,
        version_ids: Sequence[int] = (),
    ) -> GateReport:
        """Apply `policy` to `run`. A failed gate does not raise: the report and its `passed` are false."""
        payload = self.post(
            "gates/",
            run=run,
            policy=to_source(policy, "policy"),
            baseline=baseline,
            baseline_branch=baseline_branch,
            allow_missing_baseline=allow_missing_baseline,
            version_ids=list(version_ids),
        )
        return GateReport.model_validate(payload)
