"""Single-use invitation links, which need no mail server."""

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from pydantic import Field

from evalcore.errors import ConflictError, NotFoundError
from evalcore.schema import InputSchema
from projects.access import Access, get_access
from projects.audit import record_audit_event
from projects.models import Invitation, Membership, User
from projects.secrets import compute_secret_expiry, generate_secret, hash_secret
from projects.team.members import MemberRole

INVALID_INVITATION_MESSAGE = "This invitation has been used, withdrawn or has expired. Ask for a new link."


class CreateInvitationRequest(InputSchema):
    role: MemberRole
    name: str = Field("", max_length=200, description="The intended recipient, for display only.")
    days: int = Field(7, ge=1, le=30)


def select_pending_invitations() -> QuerySet[Invitation]:
    pending = Invitation.objects.filter(expires_at__gt=timezone.now(), created_by__is_active=True)
    return pending.select_related("project", "created_by")


@transaction.atomic
def create_invitation(access: Access, request: CreateInvitationRequest) -> tuple[Invitation, str]:
    """Return the invitation and its URL path, which cannot be recovered later."""
    secret = generate_secret()
    invitation = access.project.invitations.create(
        created_by=access.user,
        name=request.name,
        role=request.role,
        digest=hash_secret(secret),
        parent_token=access.token,
        expires_at=compute_secret_expiry(access, request.days),
    )
    record_audit_event(access, "invitation.created", _format_audit_subject(invitation))
    return invitation, reverse("invitation", args=[secret])


@transaction.atomic
def withdraw_invitation(access: Access, invitation_id: int) -> None:
    invitation = access.project.invitations.filter(pk=invitation_id).first()
    if invitation is None:
        raise NotFoundError(f"This project has no invitation with the id {invitation_id}. It may have been used.")
    record_audit_event(access, "invitation.withdrawn", _format_audit_subject(invitation))
    invitation.delete()


def _format_audit_subject(invitation: Invitation) -> str:
    return f"{invitation.name or 'someone'} as {invitation.role}"


def get_invitation(secret: str) -> Invitation:
    invitation = select_pending_invitations().filter(digest=hash_secret(secret)).first()
    if invitation is None:
        raise NotFoundError(INVALID_INVITATION_MESSAGE)
    return invitation


def accept_invitation(invitation: Invitation, user: User) -> Access:
    """Add `user` to the project. An unsaved `user` is saved only if that succeeds."""
    try:
        with transaction.atomic():
            # Only one of two concurrent requests deletes the row.
            if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
                raise NotFoundError(INVALID_INVITATION_MESSAGE)
            if user.pk is None:
                user.save()
            Membership.objects.create(project=invitation.project, user=user, role=invitation.role)
            access = get_access(invitation.project.slug, user)
            record_audit_event(
                access, "member.joined", f"{user} as {invitation.role}, invited by {invitation.created_by}"
            )
    except IntegrityError:
        raise ConflictError(f"{user} is already a member, or that name has just been taken.") from None
    return access
