"""Build documented DRF views from annotated handler functions.

A handler declares the parameters that it needs: `access`, `request`, `body`, `query` and the URL's ids. The
annotations of `body`, `query` and the return value are pydantic models, used for validation and OpenAPI.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from django.http import HttpResponse, HttpResponseBase
from pydantic_core import to_json
from rest_framework.exceptions import NotAuthenticated
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.views import APIView

from evalcore.errors import NotFoundError
from evalcore.tabular.limits import check_storable
from evalweb.environ import IN_PROCESS_ENVIRON_KEY
from evalweb.routing import LazyView
from projects.access import Access, Permission, get_access, get_operator_access
from projects.api import idempotency
from projects.api.bodies import hash_request, read_body, read_query

EndpointHandler = Callable[..., Any]
MAX_ID = 2**63 - 1


@dataclass(frozen=True)
class Endpoint:
    handler: EndpointHandler
    permission: Permission | None
    status: int

    @cached_property
    def type_hints(self) -> dict[str, Any]:
        return get_type_hints(self.handler)


def define_endpoint(permission: Permission | None, status: int = 200) -> Callable[[EndpointHandler], Endpoint]:
    """Declare a handler. With `permission=None`, it is outside any project and needs only authentication.

    With `status=202`, the result's `status_url` is also sent as the `Location` header.
    """
    return lambda handler: Endpoint(handler, permission, status)


class SingleFormatNegotiation(BaseContentNegotiation):
    """Ignore `Accept`: each URL has one format, and a client that accepts only `text/csv` must get its export."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return next((parser for parser in parsers if request.content_type.startswith(parser.media_type)), None)

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class EndpointView(APIView):
    content_negotiation_class = SingleFormatNegotiation
    metadata_class = None
    endpoints: dict[str, Endpoint]

    def handle_request(self, request: Request, project: str = "", **arguments: Any) -> HttpResponseBase:
        endpoint = self.endpoints["get" if request.method == "HEAD" else request.method.lower()]
        if not request.user.is_authenticated:
            raise NotAuthenticated(
                "Send a token as `Authorization: Bearer TOKEN`. Commands read it from EVALSITE_TOKEN."
            )
        check_storable(arguments)
        if any(isinstance(value, int) and value > MAX_ID for value in arguments.values()):
            raise NotFoundError(f"An id in the URL exceeds the maximum of {MAX_ID}.")
        access = _authorize_request(request, project, endpoint.permission) if endpoint.permission else None
        if access:
            arguments["access"] = access
        if "request" in endpoint.type_hints:
            arguments["request"] = request
        if "query" in endpoint.type_hints:
            arguments["query"] = endpoint.type_hints["query"].parse(read_query(request))
        body = None
        if "body" in endpoint.type_hints:
            body = read_body(request)
            arguments["body"] = endpoint.type_hints["body"].parse(body)

        def call_handler() -> HttpResponseBase:
            return _build_response(endpoint.handler(**arguments), endpoint.status)

        if request.method in ("GET", "HEAD") or idempotency.KEY_HEADER not in request.headers:
            return call_handler()
        # Endpoints with these permissions create tokens and invitations, which may be stored only as hashes.
        store_body = endpoint.permission not in (None, Permission.MANAGE)
        scope = access.project if access else None
        return idempotency.execute_once(request, scope, hash_request(request, body), call_handler, store_body)


def route_methods(**endpoints: Endpoint) -> Callable[..., HttpResponseBase]:
    """Return the view for one URL: `route_methods(get=list_runs, post=push_run)`."""
    return LazyView(lambda: _build_view(endpoints))


def _build_view(endpoints: dict[str, Endpoint]) -> Callable[..., HttpResponseBase]:
    members = {"endpoints": endpoints, **dict.fromkeys(endpoints, EndpointView.handle_request)}
    view = type("EndpointView", (EndpointView,), members).as_view()  # type: ignore[attr-defined]
    view.rule = {method.upper(): endpoint.permission or "signed_in" for method, endpoint in endpoints.items()}
    return view


def _authorize_request(request: Request, slug: str, permission: Permission) -> Access:
    if request.META.get(IN_PROCESS_ENVIRON_KEY):
        access = get_operator_access(slug, create=False)
    else:
        access = get_access(slug, request.user, request.auth)
    access.require_permission(permission)
    return access


def _build_response(result: Any, status: int) -> HttpResponseBase:
    if isinstance(result, HttpResponseBase):
        return result
    if result is None:
        return HttpResponse(status=204)
    response = HttpResponse(to_json(result), status=status, content_type="application/json")
    if status == 202 and (status_url := getattr(result, "status_url", None)):
        response["Location"] = status_url
    return response
