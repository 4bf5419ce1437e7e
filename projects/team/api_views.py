from datetime import datetime

from rest_framework.request import Request

from evalcore.schema import ResponseSchema
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.absolute_urls import build_absolute_url
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.models import Membership, Token
from projects.secrets import hash_secret, issue_token
from projects.team import invitations, members, tokens


class MemberResponse(ResponseSchema):
    id: int
    username: str
    role: str
    active: bool


class InvitationResponse(ResponseSchema):
    id: int
    name: str
    role: str
    expires_at: datetime


class CreatedInvitationResponse(InvitationResponse):
    url: str


class TokenResponse(ResponseSchema):
    id: int
    name: str
    role: str
    made_by: str
    created_at: datetime
    expires_at: datetime


class CreatedTokenResponse(TokenResponse):
    token: str


def _serialize_member(member: Membership) -> MemberResponse:
    user = member.user
    return MemberResponse(id=member.pk, username=user.username, role=member.role, active=user.is_active)


def _serialize_token(row: Token) -> TokenResponse:
    return TokenResponse.model_validate(vars(row) | {"made_by": row.user.username})


@define_endpoint(Permission.MANAGE)
def list_members(access: Access, request: Request, query: PageQuery) -> Page[MemberResponse]:
    """List the project's members and their roles."""
    return paginate_by_cursor(request, query, members.select_members(access.project), _serialize_member)


@define_endpoint(Permission.MANAGE)
def update_member(access: Access, member_id: int, body: members.UpdateMemberRequest) -> MemberResponse:
    """Change a member's role. The last owner cannot be demoted."""
    return _serialize_member(members.change_role(access, member_id, body.role))


@define_endpoint(Permission.MANAGE, status=204)
def remove_member(access: Access, member_id: int) -> None:
    """Remove a member and revoke their tokens. Their labels are kept."""
    members.remove_member(access, member_id)


@define_endpoint(Permission.MANAGE)
def list_invitations(access: Access, request: Request, query: PageQuery) -> Page[InvitationResponse]:
    """List the pending invitations."""
    rows = invitations.select_pending_invitations().filter(project=access.project)
    return paginate_by_cursor(request, query, rows, InvitationResponse.model_validate)


@define_endpoint(Permission.MANAGE, status=201)
def create_invitation(
    access: Access, request: Request, body: invitations.CreateInvitationRequest
) -> CreatedInvitationResponse:
    """Create a single-use invitation link. The link appears only in this response."""
    invitation, path = invitations.create_invitation(access, body)
    return CreatedInvitationResponse(
        **dict(InvitationResponse.model_validate(invitation)), url=build_absolute_url(request, path)
    )


@define_endpoint(Permission.MANAGE, status=204)
def withdraw_invitation(access: Access, invitation_id: int) -> None:
    """Invalidate an invitation's link."""
    invitations.withdraw_invitation(access, invitation_id)


@define_endpoint(Permission.MANAGE)
def list_tokens(access: Access, request: Request, query: PageQuery) -> Page[TokenResponse]:
    """List the tokens that are neither expired nor revoked."""
    return paginate_by_cursor(request, query, tokens.select_visible_tokens(access), _serialize_token)


@define_endpoint(Permission.MANAGE, status=201)
def create_token(access: Access, body: tokens.CreateTokenRequest) -> CreatedTokenResponse:
    """Create a token. It appears only in this response, and expires no later than the calling token."""
    secret = issue_token(access, body.name, body.role, body.days)
    return CreatedTokenResponse(
        **_serialize_token(Token.objects.get(digest=hash_secret(secret))).model_dump(), token=secret
    )


@define_endpoint(Permission.MANAGE, status=204)
def revoke_token(access: Access, token_id: int) -> None:
    """Revoke a token immediately, with the tokens and invitations that it created."""
    tokens.revoke_token(access, token_id)
