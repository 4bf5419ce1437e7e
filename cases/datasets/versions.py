"""Store cases as an immutable dataset version, and load them from one."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from cases.checks.spec import CaseSpec
from cases.checks.text import fold_text
from cases.models import Case, Dataset, DatasetReviewStatus, DatasetVersion, Split, VersionCase
from cases.splits import is_audit_case
from evalcore.errors import InputError, Problem
from evalcore.schema import compute_digest
from evalcore.tabular.interning import JsonInterner
from evalcore.tabular.problems import MAX_PROBLEMS
from evalweb.bulk import insert_rows
from evalweb.queries import iter_raw_rows
from projects.access import Access, Permission
from projects.models import Project

CASE_CONTENT_FIELDS = ("brief", "input", "category", "reference", "split", "constraints", "assertions")


def compute_case_digest(case: CaseSpec) -> str:
    return compute_digest([case.id, *(getattr(case, name) for name in CASE_CONTENT_FIELDS)])


def compute_task_digest(case: CaseSpec) -> str:
    """Hash the brief or input of `case`, ignoring its id, letter case and whitespace."""
    facts = (f"{name}: {value}" for name, value in (case.brief or {}).items())
    task = sorted(map(fold_text, facts)) or fold_text(case.input)
    return compute_digest(task)[:16] if task else ""


class VersionEntry(NamedTuple):
    """A case in a version. `id` is None until the case is stored."""

    digest: str
    split: str
    id: int | None = None


def load_version_entries(version: DatasetVersion) -> dict[str, VersionEntry]:
    """Return the entries of `version` by case key, without loading the cases' content."""
    rows = get_version_cases(version).filter(erased=False).values_list("key", "digest", "split", "id")
    return {key: VersionEntry(digest, split, pk) for key, digest, split, pk in iter_raw_rows(rows)}


class DatasetVersionDraft:
    """An unsaved version: `cases`, each hashed once, added to or replacing `base_entries`."""

    def __init__(
        self,
        project: Project,
        dataset_name: str,
        cases: Sequence[CaseSpec],
        base_entries: Mapping[str, VersionEntry] = {},
    ) -> None:
        self.project, self.dataset_name = project, dataset_name
        cases = _apply_stored_splits(project, dataset_name, cases)
        self.cases = {compute_case_digest(case): case for case in cases}
        new_entries = {case.id: VersionEntry(digest, case.split) for digest, case in self.cases.items()}
        self.entries = list({**base_entries, **new_entries}.values())
        self.digest = compute_digest(sorted(entry.digest for entry in self.entries))

    def stage_version(self, access: Access, note: str = "", reuse: bool = True) -> DatasetVersion:
        """Return the version with these cases. A new one is hidden until `publish_version`."""
        dataset, _ = self.project.datasets.get_or_create(name=self.dataset_name)
        proposed = not access.has_permission(Permission.EDIT) and dataset.versions.exists()
        identical_versions = dataset.versions.filter(digest=self.digest).exclude(cases__erased=True)
        if reuse and (existing := identical_versions.last()):
            if existing.proposed and not proposed:
                identical_versions.update(proposed=False)
            return existing
        version = DatasetVersion.with_hidden.create(
            dataset=dataset,
            digest=self.digest,
            size=len(self.entries),
            holdout_size=sum(entry.split == Split.HOLDOUT for entry in self.entries),
            owner=access.user,
            proposed=proposed,
            note=note,
        )
        ids = _store_cases(dataset, self.cases)
        rows = ((version.id, entry.id or ids[entry.digest]) for entry in self.entries)
        insert_rows(VersionCase, ["version_id", "case_id"], rows)
        return version


def publish_version(version: DatasetVersion) -> None:
    """Number and publish `version`. Call it in a transaction, which holds the dataset's row lock."""
    if version.published:
        return
    dataset = Dataset.objects.select_for_update(no_key=True).get(pk=version.dataset_id)
    version.number = dataset.versions.aggregate(last=Max("number", default=0))["last"] + 1
    version.published = True
    version.save(update_fields=["number", "published"])


def get_latest_version(dataset: Dataset) -> DatasetVersion | None:
    """Return the last accepted version, or else the last. A CI branch's version is accepted only once approved."""
    is_accepted = Q(review=DatasetReviewStatus.APPROVED) | Q(review=DatasetReviewStatus.DRAFT, proposed=False)
    return dataset.versions.alias(stands=is_accepted).order_by("stands", "number").last()


def find_latest_version(project: Project, dataset_name: str) -> DatasetVersion | None:
    dataset = project.datasets.filter(name=dataset_name).first()
    return get_latest_version(dataset) if dataset else None


def get_version_cases(version: DatasetVersion) -> QuerySet[Case]:
    """Return the cases of `version` in file order."""
    return Case.objects.filter(entries__version=version).order_by("entries__id")


def load_case_specs(version: DatasetVersion, ids: Collection[int] | None = None) -> list[CaseSpec]:
    """Exclude erased cases, which have no text or checks and would be mistaken for valid ones."""
    cases = get_version_cases(version) if ids is None else Case.objects.filter(pk__in=ids).order_by("pk")
    rows = iter_raw_rows(cases.filter(erased=False).values_list("key", *CASE_CONTENT_FIELDS))
    interner, fields_set = JsonInterner(), {"id", *CASE_CONTENT_FIELDS}
    # Most cases have identical checks, so decode each distinct value once.
    decode = lru_cache(maxsize=1024)(lambda text: text and interner(json.loads(text)))
    return [
        CaseSpec.model_construct(
            fields_set,
            id=key,
            brief=decode(brief),
            input=text,
            category=category,
            reference=reference,
            split=split,
            constraints=decode(constraints),
            assertions=decode(assertions),
        )
        for key, brief, text, category, reference, split, constraints, assertions in rows
    ]


def _filter_by_keys(stored: QuerySet[Case], cases: Collection[CaseSpec]) -> QuerySet[Case]:
    """Filter `stored` to the keys of `cases`, unless they are so many that a full scan is faster."""
    return stored.filter(key__in=[case.id for case in cases]) if len(cases) <= 2000 else stored


def _apply_stored_splits(project: Project, dataset_name: str, cases: Sequence[CaseSpec]) -> list[CaseSpec]:
    """Give each case its stored split. A dev case moved to the holdout would inflate the holdout score."""
    published = VersionCase.objects.filter(case=OuterRef("pk"), version__published=True)
    stored = Case.objects.filter(Exists(published), dataset__project=project, dataset__name=dataset_name)
    splits = dict(iter_raw_rows(_filter_by_keys(stored, cases).values_list("key", "split")))
    mismatched = [case for case in cases if splits.get(case.id, case.split) != case.split]
    if declared := [case for case in mismatched if "split" in case.model_fields_set]:
        raise InputError(
            Problem(
                f"case {case.id!r} is a {splits[case.id]} case in the dataset {dataset_name!r}, and a split "
                "is permanent; give the case a new id, or use another dataset",
                field="split",
            )
            for case in declared[:MAX_PROBLEMS]
        )
    corrected = {case.id: case.model_copy(update={"split": splits[case.id]}) for case in mismatched}
    return [corrected.get(case.id, case) for case in cases]


def _store_cases(dataset: Dataset, cases: dict[str, CaseSpec]) -> dict[str, int]:
    """Insert the `cases` that `dataset` lacks, and return the row id for each digest."""

    def load_ids() -> dict[str, int]:
        stored = _filter_by_keys(dataset.cases.filter(erased=False), cases.values())
        return dict(iter_raw_rows(stored.values_list("digest", "id")))

    def build_row(digest: str, case: CaseSpec) -> tuple[Any, ...]:
        content = (getattr(case, name) for name in CASE_CONTENT_FIELDS)
        return (dataset.id, case.id, digest, compute_task_digest(case), is_audit_case(case.id), *content)

    existing_ids = load_ids()
    new_rows = (build_row(digest, case) for digest, case in cases.items() if digest not in existing_ids)
    insert_rows(Case, ["dataset_id", "key", "digest", "task_digest", "audit", *CASE_CONTENT_FIELDS], new_rows)
    return load_ids()
