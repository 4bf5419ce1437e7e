"""Start and monitor judge runs through the API."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from evalcore.errors import InputError, NotFoundError, Problem, UnavailableError
from evalcore.tabular.documents import read_spec
from evalcore.tabular.source import InputSource
from evalsite.client.connection import ApiConnection
from evalsite.client.polling import wait_for_progress
from judging.schemas import JudgeCostEstimate, JudgeProgress, JudgeRunRequest
from judging.spec import JudgeFile


class ResolvedJudge(NamedTuple):
    name: str
    version_id: int
    budget: float | None = None


def resolve_judge(connection: ApiConnection, judge: str | Path) -> ResolvedJudge:
    """`judge` is a stored judge's name, or a file path. A file is uploaded with its rubric."""
    if _is_file_path(Path(judge)):
        return _store_judge(connection, Path(judge))
    for stored in connection.each("judges/"):
        if stored["name"] == judge and stored["current_version_id"]:
            return ResolvedJudge(stored["name"], stored["current_version_id"])
    raise NotFoundError(f"There is no file {judge}, and the project has no judge of that name.")


def _is_file_path(path: Path) -> bool:
    return path.is_file() or path.suffix.lower() in (".yaml", ".yml", ".json")


def _store_judge(connection: ApiConnection, path: Path) -> ResolvedJudge:
    source = InputSource.from_path(path)
    spec = read_spec(source, JudgeFile)
    version = connection.post("judges/", judge=source, rubric=_load_rubric_file(spec, path))
    return ResolvedJudge(version["judge"], version["id"], spec.budget)


def _load_rubric_file(spec: JudgeFile, judge_path: Path) -> InputSource | None:
    """Return None if the rubric in `spec` is inline or is a stored rubric's name."""
    if not isinstance(spec.rubric, str) or not _is_file_path(path := judge_path.parent / spec.rubric):
        return None
    if not path.is_file():
        message = f"there is no file {path}; paths are relative to this file's directory"
        raise InputError(Problem(message, str(judge_path), field="rubric"))
    return InputSource.from_path(path)


def build_judge_run_request(connection: ApiConnection, run: str, judge: str | Path, **options: Any) -> JudgeRunRequest:
    """`judge` is a name or a path, as for `resolve_judge`."""
    fields = {"run": run} | {name: value for name, value in options.items() if value is not None}
    if not _is_file_path(Path(judge)):
        return JudgeRunRequest.parse({"judge": str(judge)} | fields)
    resolved = _store_judge(connection, Path(judge))
    return JudgeRunRequest.parse({"version_id": resolved.version_id, "budget_usd": resolved.budget} | fields)


def estimate_judge_run(connection: ApiConnection, run_request: JudgeRunRequest) -> JudgeCostEstimate:
    return JudgeCostEstimate.model_validate(connection.post("judge-runs/estimate/", **run_request.model_dump()))


def start_judge_run(connection: ApiConnection, run_request: JudgeRunRequest) -> JudgeProgress:
    """Idempotent: it joins a running judge run, and calls the model only for unscored items."""
    return JudgeProgress.model_validate(connection.post("judge-runs/", **run_request.model_dump()))


def wait_for_judge_run(
    connection: ApiConnection,
    started: JudgeProgress,
    exec_cmd: str | None = None,
    on_progress: Callable[[JudgeProgress], object] | None = None,
) -> JudgeProgress:
    """Block until the judge run is done, stopped or cancelled."""
    return wait_for_progress(
        connection, f"judge-runs/{started.id}/", JudgeProgress, started.job_ids, exec_cmd, on_progress
    )


def require_done(progress: JudgeProgress) -> JudgeProgress:
    if progress.state != "done":
        reason = progress.reason or "The judge run was cancelled."
        hint = "Run this again to retry."
        if progress.pending:
            hint = f"{progress.pending:,} judgments are pending: run this again to resume."
        raise UnavailableError(f"{reason} {hint}")
    return progress
