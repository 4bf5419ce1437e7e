from django.db.models import QuerySet
from pydantic import Field

from evalweb.pagination import PageQuery
from projects.models import AuditEvent, Project


class AuditQuery(PageQuery):
    action: str = Field("", description="An action such as `token.created`, or a prefix: `token`.")


def select_audit_events(project: Project, action: str = "") -> QuerySet[AuditEvent]:
    return project.audit_events.filter(action__startswith=action).select_related("user").order_by("-id")
