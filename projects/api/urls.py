"""The API's schema, docs and catch-all routes. Include this module last."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from evalcore.errors import Problem
from evalweb.error_views import build_error_response
from projects.decorators import allow_anonymous
lazy from projects.api.openapi import build_openapi_schema


@allow_anonymous
@require_safe
def openapi_schema_view(request: HttpRequest) -> HttpResponse:
    return JsonResponse(build_openapi_schema())


@allow_anonymous
@require_safe
def api_docs_view(request: HttpRequest) -> HttpResponse:
    return render(request, "projects/api_docs.html")


@allow_anonymous
@csrf_exempt
def api_not_found_view(request: HttpRequest) -> HttpResponse:
    hint = "URLs take ids, not names: `runs/?name=NAME` returns a run's id. See /api/v1/docs/."
    if not request.path.endswith("/"):
        hint = "Every URL ends with a slash."
    return build_error_response(404, "not_found", [Problem(f"The API has no such URL. {hint}")])


root_api = [
    path("schema/", openapi_schema_view, name="api-schema"),
    path("docs/", api_docs_view, name="api-docs"),
    re_path(r"^", api_not_found_view, name="api-unknown"),
]
