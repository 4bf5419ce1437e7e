"""View authorization decorators. Each sets `view.rule`, which a test checks on every route."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponseBase

from projects.access import Permission, get_access
from projects.models import User

View = Callable[..., HttpResponseBase]


def _attach_access_rule(view: Any, rule: Any) -> View:
    view.rule = rule
    return view


def allow_anonymous(view: View) -> View:
    return _attach_access_rule(view, "public")


def require_login(view: View) -> View:
    return _attach_access_rule(login_required(view), "signed_in")


def require_permission(permission: Permission, post: Permission | None = None) -> Callable[[View], View]:
    """Call `view(request, access, **ids)` if the user has `permission`, or `post` for an unsafe method."""

    def decorate_view(view: View) -> View:
        @login_required
        @wraps(view)
        def authorized_view(request: HttpRequest, project: str, **ids: Any) -> HttpResponseBase:
            access = get_access(project, cast(User, request.user))
            request.access = access  # type: ignore[attr-defined]
            access.require_permission(permission if request.method in ("GET", "HEAD") else post or permission)
            return view(request, access, **ids)

        return _attach_access_rule(authorized_view, {"GET": permission, "POST": post or permission})

    return decorate_view
