from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from projects.access import DEFAULT_SLUG, Access, Permission
from projects.administration import services
from projects.administration.selectors import select_audit_events
from projects.decorators import require_login, require_permission
from projects.forms import get_authenticated_user, handle_deletion_form, handle_form
from projects.models import AuditEvent, Project


@require_login
def start_view(request: HttpRequest) -> HttpResponse:
    memberships = list(get_authenticated_user(request).memberships.select_related("project"))
    if len(memberships) != 1:
        return redirect("projects")
    return redirect(services.get_landing_path(memberships[0].project, memberships[0].role))


@require_login
def project_list_view(request: HttpRequest) -> HttpResponse:
    user = get_authenticated_user(request)

    def submit_form() -> HttpResponse:
        access = services.create_project(user, parse_form_data(request.POST, services.CreateProjectRequest))
        return redirect(services.get_landing_path(access.project, access.role))

    memberships = user.memberships.select_related("project").order_by("project__name")
    deletions = AuditEvent.objects.filter(project=None).select_related("user").order_by("-id")
    context = {
        "memberships": [(member, services.get_landing_path(member.project, member.role)) for member in memberships],
        "can_create_projects": services.can_create_projects(user),
        # Commands default to this slug, so suggest it for the first project.
        "suggested_slug": "" if Project.objects.exists() else DEFAULT_SLUG,
        "deletions": deletions[:50] if user.is_superuser else [],
    }
    return handle_form(request, "projects/projects.html", submit_form, lambda: context)


@require_permission(Permission.MANAGE)
def settings_view(request: HttpRequest, access: Access) -> HttpResponse:
    def submit_form() -> HttpResponse:
        services.update_project(access, parse_form_data(request.POST, services.UpdateProjectRequest))
        messages.success(request, "Saved.")
        return redirect("settings", access.project.slug)

    return handle_form(request, "projects/settings/general.html", submit_form)


@require_permission(Permission.MANAGE)
def audit_log_view(request: HttpRequest, access: Access) -> HttpResponse:
    action = request.GET.get("action", "")
    actions = access.project.audit_events.values_list("action", flat=True).distinct()
    context = {
        "events": get_requested_page(request, select_audit_events(access.project, action), 100),
        "kinds": sorted({name.partition(".")[0] for name in actions}),
        "action": action,
    }
    return render(request, "projects/settings/audit.html", context)


@require_permission(Permission.MANAGE)
def project_delete_view(request: HttpRequest, access: Access) -> HttpResponse:
    return handle_deletion_form(
        request,
        services.describe_project_deletion(access.project),
        lambda confirmation: services.delete_project(access, confirmation),
        cancel_url=reverse("settings", args=[access.project.slug]),
        success_url=reverse("projects"),
    )
