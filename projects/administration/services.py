import re
from contextlib import suppress
from decimal import Decimal
from typing import Annotated

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import ManyToOneRel
from django.utils.module_loading import import_string
from django.utils.text import slugify
from pydantic import Field, StringConstraints

from evalcore.errors import ConflictError, ForbiddenError, InputError, Problem
from evalcore.schema import InputSchema
from evalweb.deletion import purge_rows
from projects.access import ROLE_PERMISSIONS, SLUG_PATTERN, SLUG_RULE, Access, Permission, get_access
from projects.audit import record_audit_event
from projects.forms import DeletionSummary
from projects.models import AuditEvent, Membership, Project, Role, User

ProjectName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class CreateProjectRequest(InputSchema):
    name: ProjectName
    slug: str = Field("", description="The identifier in URLs and commands. Defaults to the slug of `name`.")


class UpdateProjectRequest(InputSchema):
    name: ProjectName | None = None
    daily_budget_usd: float | None = Field(None, ge=0, le=1_000_000)
    daily_unpriced_calls: int | None = Field(None, ge=0, le=1_000_000_000)


def get_landing_path(project: Project, role: str) -> str:
    """Return the first page for `role`: the labelling page if it lacks the view permission."""
    if Permission.VIEW in ROLE_PERMISSIONS[role]:
        return f"/p/{project.slug}/"
    return f"/label/?project={project.slug}"


def can_create_projects(user: User) -> bool:
    """Only existing owners can: each project adds a daily budget on the server's provider keys."""
    return user.is_superuser or user.memberships.filter(role=Role.OWNER).exists()


def create_project(user: User, request: CreateProjectRequest) -> Access:
    if not can_create_projects(user):
        raise ForbiddenError("Only the owner of a project can create another.")
    slug = request.slug.strip() or slugify(request.name)[:50]
    if not re.fullmatch(SLUG_PATTERN, slug):
        raise InputError(Problem(f"The short name {SLUG_RULE}.", field="slug"))
    try:
        with transaction.atomic():
            project = Project.objects.create(slug=slug, name=request.name)
            Membership.objects.create(project=project, user=user, role=Role.OWNER)
            access = get_access(slug, user)
            record_audit_event(access, "project.created", slug)
    except IntegrityError:
        raise ConflictError(Problem(f"The short name {slug!r} is taken.", field="slug")) from None
    return access


@transaction.atomic
def update_project(access: Access, change: UpdateProjectRequest) -> Project:
    project = access.project
    new_values = change.model_dump(exclude_none=True)
    if "daily_budget_usd" in new_values:
        new_values["daily_budget_usd"] = Decimal(f"{new_values['daily_budget_usd']:.2f}")
    for name, value in new_values.items():
        if value != getattr(project, name):
            record_audit_event(access, "project.changed", f"{name} from {getattr(project, name)} to {value}")
            setattr(project, name, value)
    project.save(update_fields=new_values)
    return project


def describe_project_deletion(project: Project) -> DeletionSummary:
    loss = "all its datasets, runs, rubrics, judgments and labels, and its audit log"
    return DeletionSummary("project", project.slug, loss, has_labels=True)


def delete_project(access: Access, confirmation: str) -> None:
    project = access.project
    describe_project_deletion(project).check_confirmation(confirmation)
    project_rows = Project.objects.filter(pk=project.pk)
    with transaction.atomic():
        # No URL can match this slug, and the old slug is reusable immediately.
        project_rows.update(deleted=True, slug=f"deleted/{project.pk}")
        for credentials in (project.memberships, project.invitations, project.tokens):
            purge_rows(credentials.all())
        token_name = access.token.name if access.token else ""
        AuditEvent.objects.create(
            user=access.user, token_name=token_name, action="project.deleted", subject=project.slug
        )
    # A worker may insert a dependent row concurrently. `delete_expired_records` then completes the deletion.
    with suppress(IntegrityError):
        purge_project(project)


def purge_project(project: Project) -> None:
    """Delete the rows of a hidden `project`. Its own row and its jobs stay while one has a provider batch."""
    if not import_string(settings.PROJECT_JOB_DISCARDER)(project):
        purge_rows(Project.objects.filter(pk=project.pk))
        return
    for relation in Project._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel) and relation.name != "jobs":
            purge_rows(relation.field.model._base_manager.filter(**{relation.field.name: project}))
