"""Baseline selection. A requested baseline that is not found is an error unless `allow_missing_baseline` is set."""

from django.db.models import Q, QuerySet

from cases.models import Run
from evalcore.errors import InputError, NotFoundError, Problem
from evalcore.rubric_spec import Name
from evalcore.schema import InputSchema
from evalcore.tabular.problems import format_value_list
from projects.models import Project

LATEST = "latest"
# Skip a run whose share of absent outputs exceeds the lowest among the recent runs by more than this.
MAX_EXCESS_ABSENT_SHARE, RECENT_RUN_COUNT = 0.05, 20


class BaselineChoice(InputSchema):
    """`baseline` is a run's name, or `latest` for the previous run on the gated run's own branch."""

    baseline: Name | None = None
    baseline_branch: Name | None = None
    allow_missing_baseline: bool = False


def get_run_by_name(project: Project, name: str, field: str) -> Run:
    if run := project.runs.select_related("dataset_version__dataset").filter(name=name).first():
        return run
    raise NotFoundError(Problem(f"there is no run named {name!r} in this project", field=field))


def find_baseline(run: Run, choice: BaselineChoice) -> Run | None:
    if choice.baseline and choice.baseline_branch:
        raise InputError("Give a baseline or a baseline branch, not both.")
    if choice.baseline_branch or (choice.baseline == LATEST and not run.project.runs.filter(name=LATEST).exists()):
        latest = _find_latest_run(choice.baseline_branch or run.branch, run)
        if latest is None and not choice.allow_missing_baseline:
            advice = "For a branch's first run, allow the baseline to be missing (--allow-missing-baseline)."
            raise NotFoundError(f"{explain_missing_baseline(run, choice)} {advice}")
        return latest
    if choice.baseline == run.name:
        raise InputError(Problem("a run compared with itself can never regress", field="baseline"))
    if not choice.baseline:
        return None
    baseline = get_run_by_name(run.project, choice.baseline, "baseline")
    if not baseline.item_count:
        message = f"{baseline.name!r} has no outputs, so nothing can regress"
        raise InputError(Problem(message, field="baseline"))
    return baseline


def explain_missing_baseline(run: Run, choice: BaselineChoice) -> str:
    """Explain why `choice` matched no run. The other branches are listed to expose a mistyped name."""
    if not (choice.baseline or choice.baseline_branch):
        return "No baseline was asked for."
    branch, dataset = choice.baseline_branch or run.branch, run.dataset_version.dataset.name
    other_runs = _select_runs_on_same_dataset(run).exclude(branch__in=["", branch, run.branch]).order_by("branch")
    other_branches = list(other_runs.values_list("branch", flat=True).distinct())
    hint = f" It has runs on {format_value_list(other_branches)}." if other_branches else ""
    return f"There is no earlier run of the dataset {dataset!r} with outputs on the branch {branch!r}.{hint}"


def count_absent_outputs(run: Run) -> int:
    """Count the outputs of `run` that are missing or failed to generate."""
    return max(_count_outputs(run) - run.item_count * (1 + run.has_pairs), 0)


def _count_outputs(run: Run) -> int:
    return int(run.totals["total"] + run.totals["unchecked"])


def _select_runs_on_same_dataset(run: Run) -> QuerySet[Run]:
    return run.project.runs.filter(dataset_version__dataset=run.dataset_version.dataset_id, item_count__gt=0)


def _find_latest_run(branch: str, run: Run) -> Run | None:
    runs = (
        _select_runs_on_same_dataset(run)
        .filter(branch=branch)
        .select_related("dataset_version__dataset")
        .order_by("-id")
    )
    # Prefer a holdout baseline for a holdout run, and a dev baseline for a dev run.
    preferences = [~Q(holdout_cases=0) if run.holdout_cases else Q(holdout_cases=0)]
    if branch == run.branch:
        runs = runs.filter(id__lt=run.id)
        # Prefer another commit, so that a retried CI job cannot pass against its own first attempt.
        preferences += [~Q(commit=run.commit)] * bool(run.commit)
    for preference in preferences:
        runs = runs.filter(preference) if runs.filter(preference).exists() else runs
    # A case with no baseline output cannot regress, so a baseline from an outage would pass any run.
    absent_shares = {
        candidate: count_absent_outputs(candidate) / _count_outputs(candidate) for candidate in runs[:RECENT_RUN_COUNT]
    }
    return next(
        (
            candidate
            for candidate, share in absent_shares.items()
            if share <= min(absent_shares.values()) + MAX_EXCESS_ABSENT_SHARE
        ),
        None,
    )
