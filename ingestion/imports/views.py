import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from cases.datasets.selectors import get_datasets
from evalcore.errors import ConflictError, InputError, NotFoundError, TooLargeError
from evalcore.tabular.layout import SCORE_SIDES
from ingestion.imports.forms import KINDS, NEW_DATASET, ROLES, parse_upload_form
from ingestion.imports.preview import build_column_previews, build_value_previews, infer_preview_rubric
from ingestion.imports.schemas import ImportResult
from ingestion.imports.services import import_parsed_file
from ingestion.imports.validation import parse_import
from projects.access import Access, Permission
from projects.decorators import require_permission

# Matches command-line hints in messages. On this page, the form replaces those options.
_OPTION_HINT = re.compile(r""" \(--[a-z-]+ (?:'[^']*'|"'"|[^()'"])+\)""")
_CORRECTABLE_ERRORS = (InputError, ConflictError, NotFoundError, TooLargeError)


@require_permission(Permission.EDIT)
def upload_view(request: HttpRequest, access: Access) -> HttpResponse:
    if request.method == "POST":
        return _preview_or_store(request, access)
    project = access.project
    context = {
        "kinds": KINDS,
        "new_dataset": NEW_DATASET,
        "kind": request.GET.get("kind") if request.GET.get("kind") in KINDS else "all",
        "runs": project.runs.order_by("-pk").values_list("name", flat=True)[:500],
        "datasets": get_datasets(access).order_by("-pk").values_list("name", flat=True)[:500],
        "rubrics": project.rubrics.order_by("name").values_list("name", flat=True),
    }
    return render(request, "ingestion/upload.html", context)


def _preview_or_store(request: HttpRequest, access: Access) -> HttpResponse:
    context: dict[str, Any] = {"roles": ROLES, "score_roles": SCORE_SIDES}
    parsed = result = None
    error_text = ""
    try:
        context["file_import"] = file_import = parse_upload_form(request)
        result = import_parsed_file(access, parsed := parse_import(access.project, file_import))
        context["notices"] = [
            _OPTION_HINT.sub("", notice.removeprefix(f"{file_import.file.name}: ")) for notice in result.notices
        ]
    except _CORRECTABLE_ERRORS as error:
        error_text = str(error)
        context["problems"] = [replace(p, message=_OPTION_HINT.sub("", p.message)) for p in error.problems]
    if result and result.stored:
        messages.success(request, result.summary)
        return HttpResponseClientRedirect(_get_success_url(access, result))
    if parsed:
        context["sheets"] = parsed.contents.raw_table.sheets
        # Any `InputError` raised here is already in `problems`.
        with suppress(InputError):
            context["columns"] = build_column_previews(parsed, error_text)
            if parsed.score_tables:
                rubric = (result and result.rubric) or parsed.rubric or infer_preview_rubric(parsed)
                context |= {"rubric": rubric, "values": build_value_previews(parsed, rubric)}
    return render(request, "ingestion/preview.html", context | {"result": result})


def _get_success_url(access: Access, result: ImportResult) -> str:
    has_both = result.labels and result.judgments
    return reverse("agreement", args=[access.project.slug]) if has_both else result.url or ""
