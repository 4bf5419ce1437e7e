"""Dataset edits. Each edit creates a version with the review status `draft`."""

from collections.abc import Collection, Sequence

from django.db import transaction

from cases.checks.spec import CaseSpec
from cases.datasets.versions import (
    CASE_CONTENT_FIELDS,
    DatasetVersionDraft,
    get_latest_version,
    load_version_entries,
    publish_version,
)
from cases.holdout import is_holdout_open
from cases.models import Dataset, DatasetReviewStatus, DatasetVersion, Output, Privacy, Split
from evalcore.errors import ConflictError, ForbiddenError, InputError
from projects.access import Access
from projects.audit import record_audit_event

REGRESSIONS_DATASET = "regressions"


def edit_dataset(
    access: Access,
    dataset: Dataset,
    cases: Sequence[CaseSpec] = (),
    remove: Collection[str] = (),
    note: str = "",
    based_on: int | None = None,
) -> DatasetVersion:
    """Add or replace `cases`, and delete the keys in `remove`. `based_on` is the expected latest version number."""
    latest = get_latest_version(dataset)
    _require_latest_version(dataset, based_on)
    entries = load_version_entries(latest) if latest else {}
    # `entries` omits erased cases, so every edit removes them.
    erased_keys = latest.cases.filter(erased=True).values_list("key", flat=True) if latest else ()
    if unknown := set(remove).difference(entries, erased_keys):
        raise InputError(f"The dataset has no case {min(unknown)!r} to remove.")
    splits = {entries[key].split for key in (*remove, *(case.id for case in cases)) if key in entries}
    if Split.HOLDOUT in splits and not is_holdout_open(access, dataset.id):
        raise ForbiddenError("Open the holdout before you change one of its cases.")
    for key in set(remove):
        entries.pop(key, None)
    cases = [case for case in cases if case.id not in remove]
    draft = DatasetVersionDraft(access.project, dataset.name, cases, entries)
    if not draft.entries:
        raise InputError("A dataset needs at least one case. To remove them all, delete the dataset.")
    if latest and draft.digest == latest.digest:
        return latest
    version = draft.stage_version(access, note, reuse=False)
    with transaction.atomic():
        Dataset.objects.select_for_update(no_key=True).get(pk=dataset.pk)
        _require_latest_version(dataset, latest.number if latest else 0)
        publish_version(version)
    return version


def _require_latest_version(dataset: Dataset, number: int | None) -> None:
    latest = get_latest_version(dataset)
    if number is not None and latest and latest.number != number:
        raise ConflictError(f"Version {latest.number} replaced version {number}. Review it, then edit again.")


def add_failure_as_case(access: Access, output: Output) -> tuple[DatasetVersion, str]:
    """Copy the case of `output` to the `regressions` dataset as a dev case. Return the version and the key."""
    if output.case.erased:
        raise InputError("The text of this case has been erased.")
    if output.case.split == Split.HOLDOUT:
        raise InputError("A holdout case cannot be copied as a dev case, because dev cases are not hidden.")
    source = output.case.dataset
    # The copy must have the privacy class of its source.
    name = REGRESSIONS_DATASET + ("" if source.privacy == Privacy.INTERNAL else f"-{source.privacy}")
    dataset, _ = access.project.datasets.get_or_create(name=name, defaults={"privacy": source.privacy})
    key = f"{output.case.key[:170]}-failure-{output.id}"
    content = {field: getattr(output.case, field) for field in CASE_CONTENT_FIELDS}
    note = f"Added a failure from the run {output.run.name}"
    return edit_dataset(access, dataset, [CaseSpec.parse({"id": key, **content})], note=note), key


def review_version(access: Access, version: DatasetVersion, review: DatasetReviewStatus) -> None:
    version.review, version.reviewer = review, access.user
    version.save(update_fields=["review", "reviewer"])
    record_audit_event(access, f"dataset.{review}", f"{version.dataset.name}, version {version.number}")
