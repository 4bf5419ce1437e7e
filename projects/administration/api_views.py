from datetime import datetime

from rest_framework.request import Request

from evalcore.errors import ForbiddenError
from evalcore.schema import ResponseSchema
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.administration import services
from projects.administration.selectors import AuditQuery, select_audit_events
from projects.api.endpoints import define_endpoint
from projects.forms import DeletionConfirmationQuery
from projects.models import AuditEvent, Project


class ProjectResponse(ResponseSchema):
    slug: str
    name: str
    role: str
    created_at: datetime
    daily_budget_usd: float
    daily_unpriced_calls: int
    retention_days: int | None


class AuditEventResponse(ResponseSchema):
    id: int
    at: datetime
    username: str | None
    token_name: str
    action: str
    subject: str


def _serialize_project(project: Project, role: str) -> ProjectResponse:
    return ProjectResponse.model_validate(vars(project) | {"role": role})


def _serialize_audit_event(event: AuditEvent) -> AuditEventResponse:
    return AuditEventResponse.model_validate(vars(event) | {"username": event.user and event.user.username})


@define_endpoint(None)
def list_projects(request: Request, query: PageQuery) -> Page[ProjectResponse]:
    """List the projects that you can access. A token can access one."""
    token = request.auth
    memberships = request.user.memberships.select_related("project")
    if token:
        memberships = memberships.filter(project_id=token.project_id)
    return paginate_by_cursor(
        request, query, memberships, lambda row: _serialize_project(row.project, (token or row).role)
    )


@define_endpoint(None, status=201)
def create_project(request: Request, body: services.CreateProjectRequest) -> ProjectResponse:
    """Create a project with you as owner. Requires a session, because a token is limited to one project."""
    if request.auth:
        raise ForbiddenError("A token is limited to its project. Create another in the browser.")
    access = services.create_project(request.user, body)
    return _serialize_project(access.project, access.role)


@define_endpoint(Permission.MEMBER)
def get_project(access: Access) -> ProjectResponse:
    """Get the project's settings and your role in it."""
    return _serialize_project(access.project, access.role)


@define_endpoint(Permission.MANAGE)
def update_project(access: Access, body: services.UpdateProjectRequest) -> ProjectResponse:
    """Update the name or the daily budget. Omitted fields are unchanged."""
    return _serialize_project(services.update_project(access, body), access.role)


@define_endpoint(Permission.MANAGE, status=204)
def delete_project(access: Access, query: DeletionConfirmationQuery) -> None:
    """Delete the project and everything in it. `confirm` must be its slug."""
    services.delete_project(access, query.confirm)


@define_endpoint(Permission.MANAGE)
def list_audit_events(access: Access, request: Request, query: AuditQuery) -> Page[AuditEventResponse]:
    """List audit events, newest first."""
    return paginate_by_cursor(request, query, select_audit_events(access.project, query.action), _serialize_audit_event)
