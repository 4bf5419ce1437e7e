from typing import Literal

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evalcore.errors import ConflictError, NotFoundError
from evalcore.schema import InputSchema
from projects.access import Access
from projects.audit import record_audit_event
from projects.models import Membership, Project, Role

MemberRole = Literal["owner", "editor", "rater", "viewer"]

MEMBER_ROLE_DESCRIPTIONS = {
    Role.RATER: "Labels outputs, and sees nothing else",
    Role.VIEWER: "Sees outputs and results, and changes nothing",
    Role.EDITOR: "Pushes, judges, labels, edits and deletes",
    Role.OWNER: "Edits, and manages members, budget and privacy",
}


class UpdateMemberRequest(InputSchema):
    role: MemberRole


def select_members(project: Project) -> QuerySet[Membership]:
    return project.memberships.select_related("user")


@transaction.atomic
def change_role(access: Access, member_id: int, role: str) -> Membership:
    member = _lock_member(access.project, member_id)
    if role != member.role:
        _revoke_ownership(member)
        record_audit_event(access, "member.changed", f"{member.user} from {member.role} to {role}")
        member.role = role
        member.save(update_fields=["role"])
    return member


@transaction.atomic
def remove_member(access: Access, member_id: int) -> Membership:
    """Keep the member's labels. Revoke their tokens, so that rejoining does not reactivate them."""
    member = _lock_member(access.project, member_id)
    _revoke_ownership(member)
    access.project.tokens.filter(user=member.user, revoked_at=None).update(revoked_at=timezone.now())
    record_audit_event(access, "member.removed", member.user.username)
    member.delete()
    return member


def _lock_member(project: Project, member_id: int) -> Membership:
    project.lock()  # prevents two owners from removing each other concurrently
    member = select_members(project).filter(pk=member_id).first()
    if member is None:
        raise NotFoundError(f"This project has no member with the id {member_id}.")
    return member


def _revoke_ownership(member: Membership) -> None:
    if member.role != Role.OWNER:
        return
    owners = member.project.memberships.filter(role=Role.OWNER, user__is_active=True)
    if not owners.exclude(pk=member.pk).exists():
        raise ConflictError("A project needs an owner. Make someone else an owner first.")
    member.project.invitations.filter(created_by=member.user).delete()
