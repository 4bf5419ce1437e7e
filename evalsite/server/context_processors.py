from functools import cache
from typing import Any

from django.http import HttpRequest

from model_calls.jobs.heartbeat import get_project_stall_reason
from projects.access import Access, Permission


def get_stalled_job_context(request: HttpRequest) -> dict[str, Any]:
    """Provide the reason why jobs are stalled as a callable, so only templates that show it run the query."""
    access: Access | None = getattr(request, "access", None)
    if access is None or not access.has_permission(Permission.VIEW):
        return {}
    return {"stall_reason": cache(lambda: get_project_stall_reason(access.project))}
