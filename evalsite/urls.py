"""Root URLs. Each of `URL_MODULES` may define `pages` and `api` (under a project), `root_pages` and `root_api`."""

from importlib import import_module

from django.urls import URLPattern, include, path

URL_MODULES = [
    "projects.urls",
    "rubrics.urls",
    "model_calls.urls",
    "cases.urls",
    "prompts.urls",
    "judging.urls",
    "labeling.urls",
    "reporting.runs.urls",
    "reporting.judgments.urls",
    "calibration.agreement.urls",
    "calibration.estimates.urls",
    "calibration.sampling_plans.urls",
    "calibration.escalations.urls",
    "calibration.calibrated_judges.urls",
    "calibration.judge_tuning.urls",
    "ingestion.urls",
    "reporting.matrix.urls",
    "reporting.gates.urls",
    "evalsite.privacy.urls",
    "projects.api.urls",  # last, because it has the catch-all API route
]


def _collect_patterns(attribute: str) -> list[URLPattern]:
    return [pattern for module_name in URL_MODULES for pattern in getattr(import_module(module_name), attribute, [])]


def load_views() -> None:
    """Import every view, so that a server's first requests do not wait for imports."""
    for attribute in ("api", "root_api", "pages", "root_pages"):
        for pattern in _collect_patterns(attribute):
            pattern.callback.rule  # type: ignore[attr-defined]  # noqa: B018


urlpatterns = [
    path("api/v1/projects/<slug:project>/", include((_collect_patterns("api"), "api"))),
    path("api/v1/", include(_collect_patterns("root_api"))),
    path("p/<slug:project>/", include(_collect_patterns("pages"))),
    *_collect_patterns("root_pages"),
]

handler400 = "evalweb.error_views.bad_request_view"
handler404 = "evalweb.error_views.not_found_view"
handler500 = "evalweb.error_views.server_error_view"
