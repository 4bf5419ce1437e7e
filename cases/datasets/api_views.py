from datetime import datetime
from typing import Any

from pydantic import Field
from rest_framework.request import Request

from cases.datasets.selectors import (
    DatasetVersionDiff,
    diff_with_previous,
    get_dataset_or_404,
    get_datasets,
    get_version_or_404,
    search_cases,
    set_privacy,
)
from cases.datasets.services import add_failure_as_case, edit_dataset, review_version
from cases.datasets.versions import get_latest_version
from cases.holdout import count_holdout_uses, find_leaked_cases, open_holdout
from cases.models import Case, Dataset, DatasetReviewStatus, DatasetVersion, Privacy
from cases.parsers import read_cases
from cases.runs.selectors import get_output_or_404
from evalcore.schema import InputSchema, Name, ResponseSchema, build_from_instance
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.api.uploads import Upload


class DatasetResponse(ResponseSchema):
    id: int
    name: str
    privacy: Privacy
    latest_version: int | None
    holdout_uses: int


class DatasetVersionResponse(ResponseSchema):
    dataset_id: int
    number: int
    digest: str
    created_at: datetime
    cases: int
    holdout_cases: int
    holdout_duplicates: int
    owner: str | None
    note: str
    review: DatasetReviewStatus
    proposed: bool = Field(description="Sent by a CI token, so it is not the latest until it is approved.")


class DatasetVersionDetail(DatasetVersionResponse):
    diff: DatasetVersionDiff


class CaseResponse(ResponseSchema):
    id: str
    brief: dict[str, Any] | None
    input: str
    category: str
    reference: str
    split: str
    constraints: dict[str, Any] | None
    assertions: list[dict[str, Any]]


class DatasetCreateRequest(InputSchema):
    name: Name
    privacy: Privacy = Privacy.INTERNAL


class DatasetPrivacyRequest(InputSchema):
    privacy: Privacy


class DatasetEditRequest(InputSchema):
    cases: Upload | None = Field(None, description="Cases to add, or to replace by their id.")
    remove: list[Name] = []
    note: str = Field("", max_length=500)
    based_on: int | None = Field(None, description="Refuse the edit unless this is still the latest version.")


class DatasetReviewRequest(InputSchema):
    review: DatasetReviewStatus


class CaseQuery(PageQuery):
    version: int | None = None
    search: str = ""


def _serialize_dataset(dataset: Dataset) -> DatasetResponse:
    latest = get_latest_version(dataset)
    return build_from_instance(
        DatasetResponse,
        dataset,
        latest_version=latest.number if latest else None,
        holdout_uses=count_holdout_uses(dataset),
    )


def _serialize_version(version: DatasetVersion) -> DatasetVersionResponse:
    return build_from_instance(
        DatasetVersionResponse,
        version,
        cases=version.size,
        holdout_cases=version.holdout_size,
        holdout_duplicates=find_leaked_cases(version).count(),
        owner=version.owner.username if version.owner else None,
    )


def _serialize_case(case: Case) -> CaseResponse:
    return build_from_instance(CaseResponse, case, id=case.key)


@define_endpoint(Permission.VIEW)
def list_datasets(request: Request, access: Access, query: PageQuery) -> Page[DatasetResponse]:
    """The project's datasets, newest first."""
    return paginate_by_cursor(request, query, get_datasets(access), _serialize_dataset)


@define_endpoint(Permission.EDIT, status=201)
def create_dataset(access: Access, body: DatasetCreateRequest) -> DatasetResponse:
    """Create an empty dataset, so that its privacy class is set before it has cases."""
    dataset, _ = access.project.datasets.get_or_create(name=body.name, defaults={"privacy": body.privacy})
    if "privacy" in body.model_fields_set and dataset.privacy != body.privacy:
        set_privacy(access, dataset, body.privacy)
    return _serialize_dataset(dataset)


@define_endpoint(Permission.VIEW)
def get_dataset(access: Access, dataset_id: int) -> DatasetResponse:
    """A dataset, with the number of runs that have used its holdout."""
    return _serialize_dataset(get_dataset_or_404(access, dataset_id))


@define_endpoint(Permission.EDIT)
def set_dataset_privacy(access: Access, dataset_id: int, body: DatasetPrivacyRequest) -> DatasetResponse:
    """Only an owner can take a dataset out of the restricted class."""
    dataset = get_dataset_or_404(access, dataset_id)
    set_privacy(access, dataset, body.privacy)
    return _serialize_dataset(dataset)


@define_endpoint(Permission.VIEW)
def list_cases(request: Request, access: Access, dataset_id: int, query: CaseQuery) -> Page[CaseResponse]:
    """The cases of a version, by default the latest. Holdout cases are left out until they are opened."""
    version = get_version_or_404(access, dataset_id, query.version)
    cases = search_cases(access, version, query.search)
    return paginate_by_cursor(request, query, cases, _serialize_case, "id")


@define_endpoint(Permission.VIEW)
def list_dataset_versions(
    request: Request, access: Access, dataset_id: int, query: PageQuery
) -> Page[DatasetVersionResponse]:
    """A dataset's versions, newest first."""
    versions = get_dataset_or_404(access, dataset_id).versions.select_related("owner")
    return paginate_by_cursor(request, query, versions, _serialize_version, "-number")


@define_endpoint(Permission.EDIT, status=201)
def edit_cases(access: Access, dataset_id: int, body: DatasetEditRequest) -> DatasetVersionResponse:
    """Add, replace or remove cases. The result is a new version."""
    dataset = get_dataset_or_404(access, dataset_id)
    cases = read_cases(body.cases) if body.cases else []
    return _serialize_version(edit_dataset(access, dataset, cases, body.remove, body.note, body.based_on))


@define_endpoint(Permission.VIEW)
def get_dataset_version(access: Access, dataset_id: int, number: int) -> DatasetVersionDetail:
    """A version, and how it differs from the one before."""
    version = get_version_or_404(access, dataset_id, number)
    return DatasetVersionDetail(**dict(_serialize_version(version)), diff=diff_with_previous(access, version))


@define_endpoint(Permission.EDIT)
def review_dataset_version(
    access: Access, dataset_id: int, number: int, body: DatasetReviewRequest
) -> DatasetVersionResponse:
    """Approve or reject a version."""
    version = get_version_or_404(access, dataset_id, number)
    review_version(access, version, body.review)
    return _serialize_version(version)


@define_endpoint(Permission.VIEW, status=204)
def open_dataset_holdout(access: Access, dataset_id: int) -> None:
    """Show the holdout's cases and outputs to the caller for an hour. This is recorded in the audit log."""
    open_holdout(access, get_dataset_or_404(access, dataset_id))


@define_endpoint(Permission.EDIT, status=201)
def create_case_from_failure(access: Access, output_id: int) -> DatasetVersionResponse:
    """Copy an output's case into the dataset `regressions`, as a new dev case."""
    return _serialize_version(add_failure_as_case(access, get_output_or_404(access, output_id))[0])
