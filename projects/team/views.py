from typing import Any

from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from evalcore.errors import ConflictError, ForbiddenError, InputError
from evalcore.schema import InputSchema
from evalweb.request_data import parse_form_data
from projects.absolute_urls import SHARING_ENVIRON_KEY, NetworkSharingControl, build_absolute_url, is_loopback
from projects.access import Access, Permission
from projects.accounts.forms import NewPasswordForm
from projects.accounts.services import build_user
from projects.administration.services import get_landing_path
from projects.decorators import allow_anonymous, require_permission
from projects.forms import get_authenticated_user, handle_form
from projects.models import Role
from projects.secrets import issue_token
from projects.team import invitations, members, tokens

MAX_INVITATION_COUNT = 100


class InvitationForm(InputSchema):
    role: members.MemberRole
    names: str = ""
    host: str = ""

    def build_requests(self) -> list[invitations.CreateInvitationRequest]:
        """Return one request per line of `names`, or one unnamed request if it is blank."""
        names = [line.strip() for line in self.names.splitlines() if line.strip()] or [""]
        if len(names) > MAX_INVITATION_COUNT:
            raise InputError(f"Invite at most {MAX_INVITATION_COUNT} people at a time.")
        return [invitations.CreateInvitationRequest.parse({"role": self.role, "name": name}) for name in names]


@require_permission(Permission.MANAGE)
def member_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    def submit_form() -> dict[str, Any]:
        if "unshare" in request.POST:
            _get_network_sharing(request).stop()
            return {}
        form = parse_form_data(request.POST, InvitationForm)
        invitation_requests = form.build_requests()
        if "share" in request.POST:
            _get_network_sharing(request).start(form.host)
        created = [
            invitations.create_invitation(access, invitation_request) for invitation_request in invitation_requests
        ]
        return {"links": [(invitation, build_absolute_url(request, path)) for invitation, path in created]}

    context = {
        "members": members.select_members(access.project).order_by("user__username"),
        "invitations": invitations.select_pending_invitations().filter(project=access.project).order_by("-id"),
        "roles": members.MEMBER_ROLE_DESCRIPTIONS,
        "selected_role": request.POST.get("role") or request.GET.get("role") or "rater",
    }

    def get_context() -> dict[str, Any]:
        sharing = request.META.get(SHARING_ENVIRON_KEY) if access.user.is_superuser else None
        return context | {"sharing": sharing, "is_loopback": is_loopback(build_absolute_url(request, "/"))}

    return handle_form(request, "projects/settings/members.html", submit_form, get_context)


def _get_network_sharing(request: HttpRequest) -> NetworkSharingControl:
    if not (get_authenticated_user(request).is_superuser and request.META.get(SHARING_ENVIRON_KEY)):
        raise ForbiddenError("Only the first user, owner, can change network sharing, and only on a loopback server.")
    return request.META[SHARING_ENVIRON_KEY]


@require_permission(Permission.MANAGE)
@require_POST
def member_update_view(request: HttpRequest, access: Access, member_id: int) -> HttpResponse:
    try:
        if "remove" in request.POST:
            member = members.remove_member(access, member_id)
            messages.success(request, f"Removed {member.user}. Their labels stay, and their tokens are revoked.")
        else:
            member = members.change_role(
                access, member_id, parse_form_data(request.POST, members.UpdateMemberRequest).role
            )
            messages.success(request, f"The role of {member.user} is now {member.role}.")
        if member.user == access.user:
            return redirect("projects")
    except ConflictError as error:
        messages.error(request, str(error))
    return redirect("members", access.project.slug)


@require_permission(Permission.MANAGE)
@require_POST
def invitation_withdraw_view(request: HttpRequest, access: Access, invitation_id: int) -> HttpResponse:
    invitations.withdraw_invitation(access, invitation_id)
    messages.success(request, "That link no longer works.")
    return redirect("members", access.project.slug)


@allow_anonymous
def invitation_view(request: HttpRequest, secret: str) -> HttpResponse:
    """GET has no side effect, because a chat's link preview may fetch the URL first."""
    invitation = invitations.get_invitation(secret)

    def submit_form() -> HttpResponse:
        if request.user.is_authenticated:
            access = invitations.accept_invitation(invitation, get_authenticated_user(request))
        else:
            form = parse_form_data(request.POST, NewPasswordForm)
            user = build_user(form.username, form.get_confirmed_password())
            access = invitations.accept_invitation(invitation, user)
            login(request, user)
        return redirect(get_landing_path(access.project, access.role))

    memberships = invitation.project.memberships
    context = {
        "invitation": invitation,
        "role_text": members.MEMBER_ROLE_DESCRIPTIONS[Role(invitation.role)],
        "is_member": request.user.is_authenticated
        and memberships.filter(user=get_authenticated_user(request)).exists(),
    }
    return handle_form(request, "projects/accounts/invitation.html", submit_form, lambda: context)


@require_permission(Permission.MEMBER)
def token_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    def submit_form() -> dict[str, Any]:
        token_request = parse_form_data(request.POST, tokens.CreateTokenRequest)
        secret = issue_token(access, token_request.name, token_request.role, token_request.days)
        return {"secret": secret, "base_url": build_absolute_url(request, "/").rstrip("/")}

    context = {
        "tokens": tokens.select_visible_tokens(access).order_by("-id"),
        "roles": tokens.get_grantable_roles(access),
    }
    return handle_form(request, "projects/settings/tokens.html", submit_form, lambda: context)


@require_permission(Permission.MEMBER)
@require_POST
def token_revoke_view(request: HttpRequest, access: Access, token_id: int) -> HttpResponse:
    token = tokens.revoke_token(access, token_id)
    messages.success(request, f"Revoked the token {token.name}.")
    return redirect("tokens", access.project.slug)
