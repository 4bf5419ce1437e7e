"""Access control and usage counts for holdout cases, which appear only in totals until opened."""

from collections.abc import Iterable
from datetime import timedelta
from functools import cache

from django.db.models import Q, QuerySet
from django.utils import timezone

from cases.datasets.versions import get_version_cases
from cases.models import Case, Dataset, DatasetVersion, HoldoutAccess, Run, Split
from evalcore.errors import ForbiddenError
from projects.access import Access
from projects.audit import record_audit_event

HOLDOUT_ACCESS_DURATION = timedelta(hours=1)


def open_holdout(access: Access, dataset: Dataset) -> None:
    HoldoutAccess.objects.create(dataset=dataset, user=access.user, token=access.token)
    record_audit_event(access, "holdout.opened", dataset.name)


def _get_active_accesses(access: Access) -> QuerySet[HoldoutAccess]:
    accesses = HoldoutAccess.objects.filter(user=access.user, token=access.token)
    return accesses.filter(at__gt=timezone.now() - HOLDOUT_ACCESS_DURATION)


def is_holdout_open(access: Access, dataset_id: int) -> bool:
    return _get_active_accesses(access).filter(dataset_id=dataset_id).exists()


def require_viewable(access: Access, case: Case) -> None:
    if case.split == Split.HOLDOUT and not is_holdout_open(access, case.dataset_id):
        raise ForbiddenError(f"This is a holdout case. Open the holdout of {case.dataset.name!r} to see it.")


def build_viewable_filter(access: Access, prefix: str = "case__") -> Q:
    """Return a filter that excludes unopened holdout cases. `prefix` is the lookup path to the case."""
    open_dataset_ids = _get_active_accesses(access).values("dataset_id")
    return Q(**{f"{prefix}split": Split.DEV}) | Q(**{f"{prefix}dataset_id__in": open_dataset_ids})


def count_holdout_uses(dataset: Dataset) -> int:
    """Count the runs scored on the holdout, each of which could have been used to tune a prompt.

    A generation shows totals while it runs, so it counts from its start, even if it is cancelled.
    """
    runs = Run.objects.filter(dataset_version__dataset=dataset, holdout_cases__gt=0)
    # The reverse relation joins one row per generation, so `count` counts generations.
    unfinished = dataset.versions.filter(
        holdout_size__gt=0, generations__ended=False, generations__split__in=(Split.HOLDOUT, "all")
    )
    return runs.count() + unfinished.count() + dataset.deleted_holdout_runs


def pair_with_holdout_uses(runs: Iterable[Run]) -> list[tuple[Run, int | None]]:
    """Pair each run with its dataset's holdout use count, or with None if it has no holdout case."""
    count_uses = cache(count_holdout_uses)
    return [(run, count_uses(run.dataset_version.dataset) if run.holdout_cases else None) for run in runs]


def _get_dev_cases(project_id: int) -> QuerySet[Case]:
    """Return the dev cases of all datasets and versions, since any of them may have influenced a prompt."""
    return Case.objects.filter(dataset__project_id=project_id, split=Split.DEV).exclude(task_digest="")


def find_leaked_cases(version: DatasetVersion) -> QuerySet[Case]:
    """Return the holdout cases of `version` whose `task_digest` equals that of a dev case."""
    if not version.holdout_size:
        return Case.objects.none()
    dev_digests = _get_dev_cases(version.dataset.project_id).values("task_digest")
    return get_version_cases(version).filter(split=Split.HOLDOUT, task_digest__in=dev_digests)


def find_dev_duplicates(project_id: int, cases: Iterable[Case]) -> dict[int, str]:
    """Map the id of each holdout case in `cases` that duplicates a dev case to that dev case's key."""
    holdout_cases = [case for case in cases if case.split == Split.HOLDOUT]
    digests = [case.task_digest for case in holdout_cases]
    keys = dict(_get_dev_cases(project_id).filter(task_digest__in=digests).values_list("task_digest", "key"))
    return {case.id: keys[case.task_digest] for case in holdout_cases if case.task_digest in keys}


def build_holdout_context(access: Access, version: DatasetVersion) -> dict[str, object]:
    """Return the context of `cases/holdout_notice.html`."""
    if not version.holdout_size:
        return {}
    holdout = {
        "dataset": version.dataset,
        "size": version.holdout_size,
        "uses": count_holdout_uses(version.dataset),
        "open": is_holdout_open(access, version.dataset_id),
        "duplicates": find_leaked_cases(version).count(),
    }
    return {"holdout": holdout}
