"""Role-based permissions within a project."""

import re
from dataclasses import dataclass
from enum import StrEnum

from django.db import transaction

from evalcore.errors import ForbiddenError, InputError, NotFoundError, Problem
from projects.models import AuditEvent, Membership, Project, Role, Token, User

DEFAULT_SLUG = "default"
SLUG_PATTERN = r"[-a-zA-Z0-9_]{1,50}"
SLUG_RULE = "must be 1 to 50 letters (a to z), digits, hyphens and underscores"


class Permission(StrEnum):
    MEMBER = "member"  # know that the project exists
    VIEW = "view"  # see outputs, results and other people's labels
    LABEL = "label"
    SUBMIT = "submit"  # push a run, judge it, gate it
    EDIT = "edit"  # change rubrics, judges, datasets and queues; import labels; delete
    MANAGE = "manage"  # members, tokens, budget, privacy


PERMISSION_DESCRIPTIONS = {
    Permission.VIEW: "see outputs and results",
    Permission.LABEL: "label",
    Permission.SUBMIT: "push, judge or gate runs",
    Permission.EDIT: "change or delete this",
    Permission.MANAGE: "manage the project",
}

ROLE_PERMISSIONS: dict[str, frozenset[Permission]] = {
    Role.OWNER: frozenset(Permission),
    Role.EDITOR: frozenset(Permission) - {Permission.MANAGE},
    Role.RATER: frozenset({Permission.MEMBER, Permission.LABEL}),
    Role.VIEWER: frozenset({Permission.MEMBER, Permission.VIEW}),
    Role.CI: frozenset({Permission.MEMBER, Permission.VIEW, Permission.SUBMIT}),
}


@dataclass(frozen=True)
class Access:
    """A user's role and effective permissions in one project."""

    project: Project
    user: User
    role: str
    permissions: frozenset[Permission]
    token: Token | None = None

    @property
    def is_person(self) -> bool:
        """False for a CI token: data that it reads does not count as seen by the token's creator."""
        return self.role != Role.CI

    def has_permission(self, permission: Permission) -> bool:
        return permission in self.permissions

    def require_permission(self, permission: Permission) -> None:
        if not self.has_permission(permission):
            raise ForbiddenError(
                f"The {self.role} role may not {PERMISSION_DESCRIPTIONS[permission]}. Ask an owner of the project."
            )


def get_access(slug: str, user: User, token: Token | None = None) -> Access:
    membership = Membership.objects.select_related("project").filter(user=user, project__slug=slug).first()
    if token and (membership is None or token.project_id != membership.project_id):
        token_slug = token.project.slug
        raise NotFoundError(f"This token is for the project {token_slug!r}, not {slug!r}. Pass --project {token_slug}.")
    if membership is None:
        raise NotFoundError(f"There is no project {slug!r} that you can access.")
    role = token.role if token else membership.role
    # A token's permissions are capped by its creator's current role.
    return Access(membership.project, user, role, ROLE_PERMISSIONS[role] & ROLE_PERMISSIONS[membership.role], token)


def get_operator() -> User:
    """Return the superuser that local commands and the first sign-in link act as."""
    return User.objects.get_or_create(username="owner", defaults={"is_superuser": True, "password": "!"})[0]


def get_operator_access(slug: str, create: bool = True) -> Access:
    """Return the operator's owner access to project `slug`. `default` is created even if `create` is false."""
    user = get_operator()
    ownership = Membership.objects.filter(user=user, project__slug=slug, role=Role.OWNER)
    if not ownership.exists():
        _add_operator_membership(user, slug, create or slug == DEFAULT_SLUG)
    return get_access(slug, user)


@transaction.atomic
def _add_operator_membership(user: User, slug: str, create: bool) -> None:
    if not re.fullmatch(SLUG_PATTERN, slug):
        raise InputError(Problem(SLUG_RULE, field="project"))
    if not create and not Project.objects.filter(slug=slug).exists():
        known_slugs = ", ".join(Project.objects.filter(deleted=False).values_list("slug", flat=True)) or "none"
        raise NotFoundError(
            f"There is no project {slug!r} in this data directory. Its projects: {known_slugs}. "
            f"To create it, run `evalsite project create {slug}`."
        )
    project, _ = Project.objects.get_or_create(slug=slug, defaults={"name": slug})
    Membership.objects.update_or_create(project=project, user=user, defaults={"role": Role.OWNER})
    AuditEvent.objects.create(project=project, user=user, action="member.joined", subject=f"{user} as owner")
