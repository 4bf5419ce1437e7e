from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from calibration.agreement.audit_split import find_exported_criteria, record_export_reveal
from ingestion.exports.services import ExportQuery, export_file
from projects.access import Access, Permission
from projects.decorators import require_permission


@require_permission(Permission.VIEW)
def export_view(request: HttpRequest, access: Access, run_id: int, what: str, suffix: str) -> HttpResponseBase:
    run = get_object_or_404(access.project.runs, pk=run_id)
    if request.method == "POST":
        record_export_reveal(access, run, what)
        return redirect(request.get_full_path())
    if spent_count := sum(find_exported_criteria(access, run, what).values()):
        context = {"run": run, "spent_count": spent_count}
        return render(request, "ingestion/confirm_export.html", context)
    # A GET must not open the holdout. That requires the button on the run's page.
    return export_file(access, run_id, what, suffix, ExportQuery(history="history" in request.GET))
