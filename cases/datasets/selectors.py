"""Queries for datasets, versions, cases and the differences between versions, scoped to an `Access`."""

from typing import Any, Literal

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, NullIf
from django.shortcuts import get_object_or_404

from cases.datasets.services import REGRESSIONS_DATASET
from cases.datasets.versions import CASE_CONTENT_FIELDS, get_latest_version, get_version_cases
from cases.holdout import build_viewable_filter, is_holdout_open
from cases.models import Case, Dataset, DatasetVersion, Privacy, Split
from evalcore.errors import NotFoundError
from evalcore.schema import ResponseSchema
from projects.access import Access, Permission
from projects.audit import record_audit_event

MAX_LISTED_CHANGES = 200


def get_datasets(access: Access) -> QuerySet[Dataset]:
    """Return the project's datasets, excluding those whose first push is incomplete or was interrupted."""
    versions = DatasetVersion.with_hidden.filter(dataset=OuterRef("pk"))
    return access.project.datasets.filter(Exists(versions.filter(published=True)) | ~Exists(versions))


def get_dataset_or_404(access: Access, dataset_id: int) -> Dataset:
    return get_object_or_404(access.project.datasets, pk=dataset_id)


def get_version_or_404(access: Access, dataset_id: int, number: int | None) -> DatasetVersion:
    """Return version `number` of the dataset, or its latest version if `number` is None."""
    dataset = get_dataset_or_404(access, dataset_id)
    versions = dataset.versions.filter(number=number)
    if version := get_latest_version(dataset) if number is None else versions.first():
        return version
    raise NotFoundError(f"The dataset {dataset.name!r} has no version {'yet' if number is None else number}.")


def search_cases(access: Access, version: DatasetVersion, search: str = "") -> QuerySet[Case]:
    cases = get_version_cases(version)
    if version.holdout_size:
        cases = cases.filter(build_viewable_filter(access, ""))
    if not search:
        return cases
    matches_task = Q(input__icontains=search) | Q(facts__icontains=search)
    cases = cases.alias(facts=NullIf(Cast("brief", TextField()), Value("null"), output_field=TextField()))
    return cases.filter(Q(key__icontains=search) | Q(category__iexact=search) | matches_task)


def set_privacy(access: Access, dataset: Dataset, privacy: Privacy) -> None:
    """Set `dataset.privacy`. Changing it from restricted requires `Permission.MANAGE`."""
    if dataset.privacy == Privacy.RESTRICTED != privacy:
        access.require_permission(Permission.MANAGE)
    dataset.privacy = privacy
    dataset.save(update_fields=["privacy"])
    record_audit_event(access, "dataset.privacy", f"{dataset.name}: {privacy}")
    if privacy == Privacy.RESTRICTED:
        # Regression datasets contain copies of this dataset's cases.
        task_digests = dataset.cases.exclude(task_digest="").values("task_digest")
        datasets = access.project.datasets.filter(name__startswith=REGRESSIONS_DATASET).exclude(privacy=privacy)
        for regression_dataset in datasets.filter(cases__task_digest__in=task_digests).distinct():
            set_privacy(access, regression_dataset, privacy)


class CaseFieldChange(ResponseSchema):
    field: str
    before: Any
    after: Any


class CaseChange(ResponseSchema):
    case_id: str
    change: Literal["added", "changed", "removed"]
    fields: list[CaseFieldChange]


class DatasetVersionDiff(ResponseSchema):
    """The counts cover every case. `changes` lists the first 200, excluding unopened holdout cases."""

    against: int | None
    added: int
    changed: int
    removed: int
    changes: list[CaseChange]


def diff_with_previous(access: Access, version: DatasetVersion) -> DatasetVersionDiff:
    previous = version.dataset.versions.filter(number__lt=version.number).order_by("number").last()
    if previous is None:
        cases = get_version_cases(version).filter(build_viewable_filter(access, ""))[:MAX_LISTED_CHANGES]
        changes = [_describe_change(case.key, None, case) for case in cases]
        return DatasetVersionDiff(against=None, added=version.size, changed=0, removed=0, changes=changes)
    before, after = _get_unshared_cases(previous, version), _get_unshared_cases(version, previous)
    # Compare digests, because concurrent pushes can store the same content in two rows.
    keys = [key for key in after | before if before.get(key, [None])[0] != after.get(key, [None])[0]]
    splits = {key: split for key, (_, _, split) in (before | after).items()}
    can_view_holdout = is_holdout_open(access, version.dataset_id)
    listed = [key for key in keys if can_view_holdout or splits[key] == Split.DEV][:MAX_LISTED_CHANGES]
    rows = Case.objects.in_bulk([side[key][1] for key in listed for side in (before, after) if key in side])
    old, new = ({key: rows[side[key][1]] for key in listed if key in side} for side in (before, after))
    return DatasetVersionDiff(
        against=previous.number,
        added=sum(key not in before for key in keys),
        changed=sum(key in before and key in after for key in keys),
        removed=sum(key not in after for key in keys),
        changes=[_describe_change(key, old.get(key), new.get(key)) for key in listed],
    )


def _get_unshared_cases(version: DatasetVersion, other: DatasetVersion) -> dict[str, tuple[str, int, str]]:
    cases = get_version_cases(version).exclude(pk__in=other.entries.values("case_id"))
    return {row[0]: row[1:] for row in cases.values_list("key", "digest", "id", "split")}


def _describe_change(key: str, before: Case | None, after: Case | None) -> CaseChange:
    if before is None or after is None:
        return CaseChange(case_id=key, change="added" if after else "removed", fields=[])
    values = ((name, getattr(before, name), getattr(after, name)) for name in CASE_CONTENT_FIELDS)
    fields = [CaseFieldChange(field=name, before=old, after=new) for name, old, new in values if old != new]
    return CaseChange(case_id=key, change="changed", fields=fields)
