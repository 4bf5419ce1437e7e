from collections.abc import Sequence
from io import StringIO

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
lazy from ruamel.yaml import YAML

from evalcore.errors import InputError, Problem, TooLargeError
from evalcore.rubric_spec import RubricSpec
from evalcore.tabular.documents import read_spec
from evalcore.tabular.limits import MAX_FILE_BYTES, enforce_limit
from evalcore.tabular.source import InputSource
from projects.access import Access, Permission
from projects.decorators import require_permission
from rubrics.models import RubricVersion
from rubrics.selectors import build_rubric_response, get_rubrics_with_versions
from rubrics.services import activate_rubric
from rubrics.starters import load_starter_rubrics


@require_permission(Permission.VIEW, post=Permission.EDIT)
def rubric_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    problems: Sequence[Problem] = ()
    if request.method == "POST":
        try:
            version = activate_rubric(access.project, _read_uploaded_rubric(request))
            return redirect("rubric", access.project.slug, version.rubric_id)
        except (InputError, TooLargeError) as error:
            problems = error.problems
    rubrics = access.project.rubrics.select_related("current").order_by("name")
    context = {"rubrics": rubrics, "starters": load_starter_rubrics().values(), "problems": problems}
    return render(request, "rubrics/list.html", context, status=400 if problems else 200)


def _read_uploaded_rubric(request: HttpRequest) -> RubricSpec:
    if (file := request.FILES.get("file")) is None:
        raise InputError("Choose a rubric file.")
    enforce_limit(MAX_FILE_BYTES, file.size or 0, "bytes", file.name)
    return read_spec(InputSource(file.name or "rubric", file.read()), RubricSpec)


@require_permission(Permission.VIEW)
def rubric_detail_view(request: HttpRequest, access: Access, rubric_id: int) -> HttpResponse:
    rubric = build_rubric_response(get_object_or_404(get_rubrics_with_versions(access.project), pk=rubric_id))
    requested = (version for version in rubric.versions if str(version.number) == request.GET.get("version"))
    return render(
        request, "rubrics/rubric.html", {"rubric": rubric, "selected": next(requested, rubric.current_version)}
    )


@require_permission(Permission.VIEW)
def rubric_download_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_object_or_404(RubricVersion, rubric__project=access.project, pk=version_id)
    text = StringIO()
    YAML().dump(version.spec.model_dump(mode="json", exclude_defaults=True), text)
    filename = f"{slugify(version.spec.name) or 'rubric'}.yaml"
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(text.getvalue(), content_type="application/yaml; charset=utf-8", headers=headers)
