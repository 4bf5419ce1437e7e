"""Regressions between stored runs."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.db.models import Aggregate, Count, Q, QuerySet, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast

from cases.holdout import is_holdout_open
from cases.models import Case, DatasetVersion, Run, Split
from cases.regressions.comparison import CHANGE_KINDS, ResultChanges, ResultMatrix, compare_results
from evalweb.bulk import iter_chunks
from evalweb.queries import iter_raw_rows
from projects.access import Access

HIDDEN_CASE_ID = "(holdout case)"


class _JoinedIds(Aggregate):
    """Comma-separated ids. Reading one string per group is several times faster than one row per output."""

    name, function, output_field = "joined", "GROUP_CONCAT", TextField()

    def __init__(self, field: str, **options: Any) -> None:
        super().__init__(Cast(field, TextField()), Value(","), **options)

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="STRING_AGG")


def find_previous_run(run: Run) -> Run | None:
    """Return the previous run on the same dataset, preferring one that also does or does not use the holdout."""
    runs = run.project.runs.filter(dataset_version__dataset_id=run.dataset_version.dataset_id, id__lt=run.id)
    earlier = runs.select_related("dataset_version").order_by("id")
    same_split = earlier.exclude(holdout_cases=0) if run.holdout_cases else earlier.filter(holdout_cases=0)
    return same_split.last() or earlier.last()


def load_result_matrix(
    outputs: QuerySet[Any], systems: Sequence[str], aliases: Mapping[int, int] | None = None
) -> ResultMatrix:
    """Identify cases by row id, mapped through `aliases`.

    `systems` lists the named systems. With at most one, the query avoids GROUP BY, which sorts every row.
    """
    outcomes = {"passes": True, "failures": False, "unchecked": None}
    filters = {name: Q(passed=value) for name, value in outcomes.items()}
    # The row for a missing output has `passed=False` and an empty key.
    filters |= {"failures": Q(passed=False) & ~Q(key=""), "missing": Q(passed=False) & Q(key="")}
    columns = {name: _JoinedIds("case_id", filter=condition) for name, condition in filters.items()}
    rows = []
    if len(systems) <= 1:
        system = next(iter(systems), "")
        others = Count("id", filter=~Q(system=system) & ~Q(key=""))
        rows = [outputs.aggregate(others=others, **columns) | {"system": system}]
    if not rows or rows[0]["others"]:
        rows = list(outputs.values("system").annotate(**columns).order_by("system"))

    def parse_case_ids(joined: str | None) -> list[int]:
        ids = _parse_ids(joined)
        return list(map(aliases.get, ids, ids, strict=False)) if aliases else ids

    groups = {
        row["system"]: {value: parse_case_ids(row[name]) for name, value in outcomes.items()}
        for row in rows
        if any(row[name] for name in outcomes)
    }
    return ResultMatrix.from_groups(groups, [case for row in rows for case in parse_case_ids(row["missing"])])


def _parse_ids(joined: str | None) -> list[int]:
    return json.loads(f"[{joined or ''}]")


def compare_runs(
    access: Access, baseline: Run, run: Run, systems: tuple[str, str] | None = None, use_case_keys: bool = True
) -> ResultChanges:
    """`systems` selects one system per side. Unopened holdout cases are counted, with the id `HIDDEN_CASE_ID`.

    Without `use_case_keys`, cases are listed by row id, which is faster for a caller that shows only a few.
    """
    versions = {baseline.dataset_version, run.dataset_version}
    old, new = _find_unshared_cases(baseline.dataset_version, run.dataset_version)
    # An edited case has one row per revision. Identify it by the row in `run`.
    edited = {key: new[key][0] for key in old.keys() & new.keys()}
    aliases = {old[key][0]: pk for key, pk in edited.items()}
    before = load_result_matrix(baseline.outputs.all(), baseline.systems, aliases)
    after = load_result_matrix(run.outputs.all(), run.systems)
    after.has_declared_systems = len(baseline.systems) > 1 and hasattr(run, "generation")
    before.digests, after.digests = ({pk: side[key][1] for key, pk in edited.items()} for side in (old, new))
    changes = compare_results(before, after, systems, _load_case_keys if use_case_keys else list)
    closed = [v for v in versions if v.holdout_size and not is_holdout_open(access, v.dataset_id)]
    holdout = Case.objects.filter(entries__version__in=closed, split=Split.HOLDOUT)
    hidden = iter_raw_rows(holdout.values_list("key" if use_case_keys else "id"))
    _hide_case_ids(changes, {aliases.get(case, case) for (case,) in hidden})
    return changes


def _find_unshared_cases(first: DatasetVersion, second: DatasetVersion) -> list[dict[str, tuple[int, str]]]:
    """For each version, map case key to (id, digest) for the rows that the other version lacks."""
    if first == second:
        return [{}, {}]
    joined = (version.entries.aggregate(ids=_JoinedIds("case_id"))["ids"] for version in (first, second))
    one, other = (set(_parse_ids(ids)) for ids in joined)
    return [
        {key: (pk, digest) for key, pk, digest in _iter_case_rows(ids, "key", "id", "digest")}
        for ids in (one - other, other - one)
    ]


def _load_case_keys(ids: Iterable[int]) -> list[str]:
    return [key for (key,) in _iter_case_rows(ids, "key")]


def _iter_case_rows(ids: Iterable[int], *fields: str) -> Iterator[tuple[Any, ...]]:
    for chunk in iter_chunks(sorted(ids)):
        # Inline the integer ids: the ORM takes longer to prepare a parameter than the database to look it up.
        id_list = RawSQL(", ".join(f"{pk:d}" for pk in chunk), [])
        yield from iter_raw_rows(Case.objects.filter(pk__in=id_list).values_list(*fields))


def _hide_case_ids(changes: ResultChanges, keys: set[Any]) -> None:
    for cells in (getattr(changes, kind) for kind in CHANGE_KINDS if keys):
        for cell in cells:
            if cell["case_id"] in keys:
                cell["case_id"] = HIDDEN_CASE_ID
        cells.sort(key=lambda cell: cell["case_id"] == HIDDEN_CASE_ID)
