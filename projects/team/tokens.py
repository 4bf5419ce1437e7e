from typing import Literal

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from evalcore.errors import NotFoundError
from evalcore.schema import InputSchema
from projects.access import ROLE_PERMISSIONS, Access, Permission
from projects.audit import record_audit_event
from projects.models import Role, Token
from projects.secrets import select_active_tokens
from projects.team.members import MEMBER_ROLE_DESCRIPTIONS

TOKEN_ROLE_DESCRIPTIONS = {Role.CI: "Pushes, judges and gates runs. Cannot label or delete", **MEMBER_ROLE_DESCRIPTIONS}


class CreateTokenRequest(InputSchema):
    name: str = Field(min_length=1, max_length=200)
    role: Literal["ci", "owner", "editor", "rater", "viewer"] = "ci"
    days: int = Field(90, ge=1, le=730)


def get_grantable_roles(access: Access) -> dict[Role, str]:
    return {
        role: text for role, text in TOKEN_ROLE_DESCRIPTIONS.items() if ROLE_PERMISSIONS[role] <= access.permissions
    }


def select_visible_tokens(access: Access) -> QuerySet[Token]:
    """Select active tokens: all of the project's for an owner, and otherwise the user's own."""
    tokens = select_active_tokens().filter(project=access.project)
    return tokens if access.has_permission(Permission.MANAGE) else tokens.filter(user=access.user)


@transaction.atomic
def revoke_token(access: Access, token_id: int) -> Token:
    """Also revoke descendant tokens and invitations, which may have been created with a stolen token."""
    access.project.lock()
    token = select_visible_tokens(access).filter(pk=token_id).first()
    if token is None:
        raise NotFoundError(f"This project has no active token with the id {token_id}.")
    tokens_to_revoke = [token]
    while tokens_to_revoke:
        for revoked_token in tokens_to_revoke:
            revoked_token.revoked_at = timezone.now()
            revoked_token.save(update_fields=["revoked_at"])
            record_audit_event(access, "token.revoked", revoked_token.name)
        access.project.invitations.filter(parent_token__in=tokens_to_revoke).delete()
        tokens_to_revoke = list(access.project.tokens.filter(parent_token__in=tokens_to_revoke, revoked_at=None))
    return token
