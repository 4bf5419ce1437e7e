"""Issue and redeem tokens and sign-in links. Only their hashes are stored."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from evalcore.errors import ForbiddenError
from projects.access import ROLE_PERMISSIONS, Access
from projects.audit import record_audit_event
from projects.models import SignInLink, Token, User

SIGN_IN_LINK_TTL = timedelta(days=1)


def hash_secret(secret: str) -> str:
    """A fast hash suffices, because secrets are long and random."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def generate_secret() -> str:
    # Letters and digits only: chat programs and terminals drop a final hyphen from a link.
    return secrets.token_hex(24)


def compute_secret_expiry(access: Access, days: int) -> datetime:
    """Return now plus `days`, capped at the expiry of `access.token`. Call it in the storing transaction."""
    requested_expiry = timezone.now() + timedelta(days=days)
    if access.token is None:
        return requested_expiry
    access.project.lock()
    if not select_active_tokens().filter(pk=access.token.pk).exists():
        raise ForbiddenError("The token has just been revoked.")
    return min(requested_expiry, access.token.expires_at)


@transaction.atomic
def issue_token(access: Access, name: str, role: str, days: int = 90) -> str:
    if not ROLE_PERMISSIONS[role] <= access.permissions:
        raise ForbiddenError(f"The {role} role has permissions that you lack, so you cannot give it to a token.")
    secret = f"evs_{generate_secret()}"
    Token.objects.create(
        project=access.project,
        user=access.user,
        name=name,
        role=role,
        digest=hash_secret(secret),
        parent_token=access.token,
        expires_at=compute_secret_expiry(access, days),
    )
    record_audit_event(access, "token.created", f"{name} as {role}")
    return secret


def select_active_tokens() -> QuerySet[Token]:
    tokens = Token.objects.filter(revoked_at=None, expires_at__gt=timezone.now(), user__is_active=True)
    return tokens.select_related("user")


def find_token(secret: str) -> Token | None:
    return select_active_tokens().filter(digest=hash_secret(secret)).first()


def issue_sign_in_path(user: User, landing: str = "") -> str:
    secret = generate_secret()
    SignInLink.objects.create(
        user=user, digest=hash_secret(secret), landing=landing, expires_at=timezone.now() + SIGN_IN_LINK_TTL
    )
    return reverse("sign-in-link", args=[secret])


def redeem_sign_in_link(secret: str) -> SignInLink | None:
    links = SignInLink.objects.filter(digest=hash_secret(secret))
    link = links.filter(user__is_active=True, expires_at__gt=timezone.now()).select_related("user").first()
    # Only one of two concurrent requests deletes the row.
    return link if link and links.delete()[0] else None
