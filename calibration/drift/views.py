from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from calibration.agreement.query_scope import AgreementScope, get_judge_version
from calibration.agreement.views import build_judge_context, show_errors_as_messages
from calibration.drift.services import DriftSchedule, build_drift_history, set_drift_schedule, start_drift_check
from evalweb.request_data import parse_form_data
from projects.access import Access, Permission
from projects.decorators import require_permission


@require_permission(Permission.VIEW, post=Permission.SUBMIT)
def drift_history_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_judge_version(access.project, version_id)
    if request.method == "POST":
        with show_errors_as_messages(request):
            if "every_days" in request.POST:
                access.require_permission(Permission.EDIT)
                set_drift_schedule(version, access.user, parse_form_data(request.POST, DriftSchedule))
                messages.success(request, "The schedule is saved.")
            else:
                start_drift_check(version, access.user)
        return redirect(request.get_full_path())
    context = build_judge_context(version, parse_form_data(request.GET, AgreementScope), "drift")
    context["drift"] = build_drift_history(version, context["criterion"])
    return render(request, "drift/history.html", context)
