import time

from django.contrib import messages
from django.contrib.auth import login, logout, update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_POST

from evalcore.errors import ForbiddenError
from evalweb.request_data import parse_form_data
from projects.accounts.forms import CredentialsForm, NewPasswordForm
from projects.accounts.services import check_password, set_password
from projects.decorators import allow_anonymous, require_login
from projects.forms import get_authenticated_user, handle_form
from projects.secrets import redeem_sign_in_link

# For `RESET_SECONDS` after using a sign-in link, a user can set a password without the current one.
RESET_DEADLINE_SESSION_KEY = "may_reset_password_until"
RESET_SECONDS = 3600


@allow_anonymous
def sign_in_view(request: HttpRequest) -> HttpResponse:
    next_url = request.GET.get("next", "")
    destination = next_url if next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None) else "/"

    def submit_form() -> HttpResponse:
        form = parse_form_data(request.POST, CredentialsForm)
        login(request, check_password(form.username, form.password, request.META["REMOTE_ADDR"]))
        return redirect(destination)

    return handle_form(request, "projects/accounts/sign_in.html", submit_form)


@allow_anonymous
@require_GET
def sign_in_link_view(request: HttpRequest, secret: str) -> HttpResponse:
    link = redeem_sign_in_link(secret)
    if link is None and request.user.is_authenticated:
        messages.warning(request, f"That link has been used. You are still signed in as {request.user}.")
        return redirect("start")
    if link is None:
        raise ForbiddenError(
            "This sign-in link has been used, or has expired. `evalsite password --link` prints another."
        )
    login(request, link.user)
    request.session[RESET_DEADLINE_SESSION_KEY] = time.time() + RESET_SECONDS
    return redirect(link.landing or "start")


@require_login
@require_POST
def sign_out_view(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("sign-in")


@require_login
def account_view(request: HttpRequest) -> HttpResponse:
    user = get_authenticated_user(request)
    needs_current = user.has_usable_password() and request.session.get(RESET_DEADLINE_SESSION_KEY, 0) < time.time()

    def submit_form() -> HttpResponse:
        form = parse_form_data(request.POST, NewPasswordForm)
        password = form.get_confirmed_password()
        if needs_current:
            check_password(user.username, form.current, request.META["REMOTE_ADDR"])
        set_password(user, password)
        request.session.pop(RESET_DEADLINE_SESSION_KEY, None)
        update_session_auth_hash(request, user)
        messages.success(request, "Your password is set. Other browsers have been signed out.")
        return redirect("account")

    memberships = user.memberships.select_related("project").order_by("project__name")
    context = {"needs_current": needs_current, "memberships": memberships}
    return handle_form(request, "projects/accounts/account.html", submit_form, lambda: context)
