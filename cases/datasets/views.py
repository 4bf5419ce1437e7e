from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from cases.datasets.api_views import DatasetCreateRequest, DatasetPrivacyRequest, DatasetReviewRequest
from cases.datasets.forms import CaseEditor
from cases.datasets.selectors import (
    diff_with_previous,
    get_dataset_or_404,
    get_datasets,
    get_version_or_404,
    search_cases,
    set_privacy,
)
from cases.datasets.services import add_failure_as_case, edit_dataset, review_version
from cases.datasets.versions import get_latest_version, get_version_cases
from cases.holdout import build_holdout_context, find_dev_duplicates, open_holdout, require_viewable
from cases.models import Case, Dataset, DatasetVersion, Privacy
from cases.runs.selectors import get_output_or_404
from evalcore.errors import ConflictError, InputError
from evalcore.schema import InputSchema
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from projects.access import Access, Permission
from projects.decorators import require_permission

PAGE_SIZE = 50


class DatasetPageQuery(InputSchema):
    version: int | None = None
    search: str = ""
    page: str = "1"


class CaseEditForm(InputSchema):
    based_on: int | None = None
    note: str = ""
    remove: bool = False


@require_permission(Permission.VIEW, post=Permission.EDIT)
def dataset_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    if request.method == "POST":
        data = parse_form_data(request.POST, DatasetCreateRequest)
        dataset, _ = access.project.datasets.get_or_create(name=data.name)
        return redirect("dataset", access.project.slug, dataset.id)
    datasets = get_requested_page(request, get_datasets(access).order_by("name"), PAGE_SIZE)
    rows = [(dataset, get_latest_version(dataset)) for dataset in datasets]
    return render(request, "cases/datasets.html", {"rows": rows, "page": datasets})


@require_permission(Permission.VIEW, post=Permission.EDIT)
def dataset_detail_view(request: HttpRequest, access: Access, dataset_id: int) -> HttpResponse:
    dataset = get_dataset_or_404(access, dataset_id)
    if request.method == "POST":
        set_privacy(access, dataset, parse_form_data(request.POST, DatasetPrivacyRequest).privacy)
        messages.success(request, "The privacy class is saved.")
        return redirect(request.path)
    versions = list(dataset.versions.select_related("owner").order_by("-number")[:PAGE_SIZE])
    context = {"dataset": dataset, "versions": versions, "privacy_classes": Privacy.choices}
    if versions:
        query = parse_form_data(request.GET, DatasetPageQuery)
        version = get_version_or_404(access, dataset.id, query.version)
        cases = Paginator(search_cases(access, version, query.search), PAGE_SIZE).get_page(query.page)
        duplicates = find_dev_duplicates(dataset.project_id, cases)
        context |= build_holdout_context(access, version)
        context |= {"version": version, "page": cases, "cases": [(c, duplicates.get(c.id)) for c in cases]}
    return render(request, "cases/dataset.html", context)


@require_permission(Permission.VIEW, post=Permission.EDIT)
def dataset_version_view(request: HttpRequest, access: Access, dataset_id: int, number: int) -> HttpResponse:
    version = get_version_or_404(access, dataset_id, number)
    if request.method == "POST":
        review_version(access, version, parse_form_data(request.POST, DatasetReviewRequest).review)
        return redirect(request.path)
    context = {"dataset": version.dataset, "version": version, "diff": diff_with_previous(access, version)}
    return render(request, "cases/version.html", context | build_holdout_context(access, version))


@require_permission(Permission.VIEW, post=Permission.EDIT)
def case_edit_view(request: HttpRequest, access: Access, dataset_id: int, case_id: int | None = None) -> HttpResponse:
    dataset = get_dataset_or_404(access, dataset_id)
    case = None if case_id is None else get_object_or_404(dataset.cases, pk=case_id)
    if case:
        require_viewable(access, case)
    editor = CaseEditor(case, request.POST if request.method == "POST" else None)
    problems, status = [], 200
    if request.method == "POST":
        try:
            version = _save_case(access, dataset, case, editor, parse_form_data(request.POST, CaseEditForm))
            return redirect("dataset-version", access.project.slug, dataset.id, version.number)
        except (InputError, ConflictError) as error:
            problems, status = error.problems, error.status
    latest = get_latest_version(dataset)
    is_current = case and latest and get_version_cases(latest).filter(pk=case.pk).exists()
    context = {"dataset": dataset, "case": case, "editor": editor, "latest": latest, "is_current": is_current}
    return render(request, "cases/case.html", context | {"problems": problems}, status=status)


def _save_case(
    access: Access, dataset: Dataset, case: Case | None, editor: CaseEditor, options: CaseEditForm
) -> DatasetVersion:
    if case and options.remove:
        return edit_dataset(access, dataset, [], [case.key], options.note[:500], options.based_on)
    spec, latest = editor.build_spec(), get_latest_version(dataset)
    if case is None and latest and get_version_cases(latest).filter(key=spec.id).exists():
        raise InputError(f"The dataset already has a case with the id {spec.id!r}.")
    return edit_dataset(access, dataset, [spec], [], options.note[:500], options.based_on)


@require_permission(Permission.VIEW)
@require_POST
def holdout_open_view(request: HttpRequest, access: Access, dataset_id: int) -> HttpResponse:
    open_holdout(access, get_dataset_or_404(access, dataset_id))
    next_url = request.POST.get("next", "")
    if not (next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None)):
        next_url = reverse("dataset", args=[access.project.slug, dataset_id])
    return redirect(next_url)


@require_permission(Permission.EDIT)
@require_POST
def failure_copy_view(request: HttpRequest, access: Access, output_id: int) -> HttpResponse:
    version, key = add_failure_as_case(access, get_output_or_404(access, output_id))
    messages.success(request, f"{key} is now a dev case in this dataset.")
    return redirect("dataset", access.project.slug, version.dataset_id)
