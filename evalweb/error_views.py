"""Error responses: an HTML page, or the JSON error schema under `/api/`."""

import sys

from django.conf import settings
from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from evalcore.errors import EvalsiteError, ForbiddenError, InputError, NotFoundError, Problem, TooLargeError
from evalcore.schema import ResponseSchema
from evalweb.storage_errors import classify_storage_error

MAX_PROBLEMS = 100
HEADINGS_BY_STATUS = {403: "That is not allowed", 404: "Nothing here", 500: "Something went wrong"}


class ErrorDetail(ResponseSchema):
    code: str
    message: str
    problems: list[Problem]


class ErrorResponse(ResponseSchema):
    error: ErrorDetail


def build_error_response(
    status: int, code: str, problems: list[Problem], headers: dict[str, str] | None = None
) -> HttpResponse:
    if len(problems) > MAX_PROBLEMS + 1:
        problems = [*problems[:MAX_PROBLEMS], Problem(f"and {len(problems) - MAX_PROBLEMS:,} more problems")]
    detail = ErrorDetail(code=code, message="\n".join(map(str, problems)), problems=problems)
    body = ErrorResponse(error=detail).model_dump_json()
    return HttpResponse(body, status=status, content_type="application/json", headers=headers)


def render_error(request: HttpRequest, error: EvalsiteError) -> HttpResponse:
    if request.path.startswith("/api/"):
        return build_error_response(error.status, error.code, error.problems)
    context = {"problems": error.problems, "heading": HEADINGS_BY_STATUS.get(error.status, "That did not work")}
    # Context processors query the database, which may be the cause of a 5xx error.
    html = render_to_string("evalweb/error.html", context, request if error.status < 500 else None)
    return HttpResponse(html, status=error.status)


def build_too_large_error(limit: int) -> TooLargeError:
    return TooLargeError(f"The request body exceeds the limit of {limit >> 20} MB. Send it in parts.")


def bad_request_view(request: HttpRequest, exception: Exception) -> HttpResponse:
    error: EvalsiteError = InputError("The request is malformed.")
    if isinstance(exception, DisallowedHost):
        error = InputError(
            "The host name in the URL is not allowed. "
            "Set EVALSITE_PUBLIC_URL to that URL on the server, or add the host name to EVALSITE_ALLOWED_HOSTS."
        )
    if isinstance(exception, RequestDataTooBig):
        error = build_too_large_error(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
    if isinstance(exception, TooManyFieldsSent):
        error = TooLargeError(f"The form has over {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields.")
    return render_error(request, error)


def not_found_view(request: HttpRequest, exception: Exception) -> HttpResponse:
    return render_error(request, NotFoundError("There is no such page. It may have been deleted."))


def server_error_view(request: HttpRequest) -> HttpResponse:
    generic_error = EvalsiteError("Internal server error. See the server log for details.")
    return render_error(request, classify_storage_error(sys.exception()) or generic_error)


def csrf_failure_view(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = "Go back, reload the page and send it again. Cookies must be allowed."
    if reason.startswith("Origin"):
        advice = "If this server is behind a proxy, set EVALSITE_PUBLIC_URL to its external URL."
    return render_error(request, ForbiddenError(f"The form is stale, or came from another site. {advice}"))
