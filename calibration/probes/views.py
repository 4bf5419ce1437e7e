from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from calibration.agreement.query_scope import AgreementScope, get_judge_version
from calibration.agreement.text_report import FIELD_DESCRIPTIONS
from calibration.agreement.views import build_judge_context, show_errors_as_messages
from calibration.probes.perturbations import PERTURBATIONS, ProbeRequest, build_probe_report, start_probe
from evalweb.request_data import parse_form_data
from projects.access import Access, Permission
from projects.decorators import require_permission


@require_permission(Permission.VIEW, post=Permission.SUBMIT)
def probe_report_view(request: HttpRequest, access: Access, version_id: int) -> HttpResponse:
    version = get_judge_version(access.project, version_id)
    scope = parse_form_data(request.GET, AgreementScope)
    if request.method == "POST":
        with show_errors_as_messages(request):
            start_probe(access, version, parse_form_data(request.POST, ProbeRequest))
        return redirect(request.get_full_path())
    probes = build_probe_report(access, version, scope)
    context = build_judge_context(version, scope, "probes") | {
        "probes": probes,
        "perturbations": [
            (kind, *FIELD_DESCRIPTIONS[kind], getattr(probes, kind), probes.runs.get(kind)) for kind in PERTURBATIONS
        ],
        "is_running": any(progress.state == "running" for progress in probes.runs.values()),
    }
    return render(request, "probes/report.html", context)
