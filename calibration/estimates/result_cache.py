"""Cache results in the database, keyed by fingerprints of the rows that they depend on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from django.db import IntegrityError
from django.db.models import Count, Max, Sum

from calibration.cache_version import get_cache_version
from calibration.models import CachedResult
from cases.models import Run
from evalcore.schema import ResponseSchema, compute_digest
from judging.models import JudgeVersion, JudgmentSet
from labeling.models import Assignment, Label, QueueItem, Ruling
from projects.models import Project


class CacheKeyBuilder:
    """Fingerprints of a project's labels, skips, draws and judgments, by run.

    Construct it before reading any evidence, so that a result is never older than its key.
    """

    def __init__(self, project: Project) -> None:
        self._fingerprints: dict[int, list[Any]] = defaultdict(list)
        self.labelled_criteria: dict[int, set[int]] = defaultdict(set)  # by run id; includes rulings
        run_ids = set(project.runs.values_list("pk", flat=True))
        for model in (Label, Ruling):
            rows = model.objects.filter(criterion__project=project).values_list("item__run", "criterion")
            for run_id, criterion_id, *fingerprint in sorted(rows.annotate(Count("pk"), Max("pk"))):
                if run_id in run_ids:
                    self._fingerprints[run_id].append(fingerprint)
                    self.labelled_criteria[run_id].add(criterion_id)
        draws = project.draws.values_list("runs", "pk").annotate(Count("criteria")).order_by("pk")
        sets = JudgmentSet.objects.filter(run__project=project).values_list("run")
        for run_id, *fingerprint in (*draws, *sets.annotate(Count("pk"), Max("pk"), total=Sum("revision"))):
            self._fingerprints[run_id].append(list(map(int, fingerprint)))
        # A skip or an erasure makes a drawn item missing, and adds no label.
        finished = Assignment.objects.filter(queue__project=project, finished_at__isnull=False)
        erased = QueueItem.objects.filter(queue__project=project, item__erased=True)
        for run_id, *fingerprint in (
            *sorted(finished.values_list("queue_item__item__run", "state").annotate(Count("pk"))),
            *erased.values_list("item__run").annotate(Count("pk")),
        ):
            self._fingerprints[run_id].append(fingerprint)
        versions = JudgeVersion.objects.filter(judge__project=project).order_by("pk")
        self._versions = list(versions.values_list("pk", "tuned", "judge__name"))

    def list_criterion_ids(self, run: Run) -> list[int]:
        """Return the ids of the criteria that are judged or labelled on `run`."""
        return sorted({*self.labelled_criteria.get(run.pk, ()), *run.judgment_sets.values_list("criterion", flat=True)})

    def build_key(self, *runs: Run, include_history: bool = True) -> str:
        run_ids = [*(run.pk for run in runs), *(sorted(self.labelled_criteria) if include_history else ())]
        return compute_digest(
            [get_cache_version(), self._versions, run_ids, [self._fingerprints.get(pk) for pk in run_ids]]
        )


def get_cached_results[T: ResponseSchema](
    schema: type[T], name: str, run: Run, key: str, ids: Iterable[int]
) -> dict[int, T]:
    names = {f"{name} {pk}": pk for pk in ids}
    rows = run.cached_results.filter(name__in=names, digest=key).values_list("name", "content")
    return {names[name]: schema.model_validate_json(content) for name, content in rows}


def get_or_compute_results[T: ResponseSchema](
    schema: type[T], name: str, run: Run, key: str, ids: list[int], compute: Callable[[list[int]], Mapping[int, T]]
) -> list[T]:
    """Return a result for each of `ids`, calling `compute` for those that are not cached under `key`."""
    results = get_cached_results(schema, name, run, key, ids)
    if missing := [pk for pk in ids if pk not in results]:
        computed = compute(missing)
        store_results(name, run, key, computed)
        results |= computed
    return [results[pk] for pk in ids if pk in results]


def store_results(name: str, run: Run, key: str, results: Mapping[int, ResponseSchema]) -> None:
    rows = (
        CachedResult(run=run, name=f"{name} {pk}", digest=key, content=result.model_dump_json())
        for pk, result in results.items()
    )
    # The run may have been deleted since it was read.
    with suppress(IntegrityError):
        CachedResult.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["run", "name"], update_fields=["digest", "content"]
        )
