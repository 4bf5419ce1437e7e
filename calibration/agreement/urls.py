from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

endpoints = views_in("calibration.agreement.api_views")
views = views_in("calibration.agreement.views")
drift_api = views_in("calibration.drift.api_views")
drift_views = views_in("calibration.drift.views")
probe_api = views_in("calibration.probes.api_views")
probe_views = views_in("calibration.probes.views")

JUDGE = "agreement/judges/<int:version_id>/"
FROZEN = "agreement/frozen/<int:frozen_id>/"

pages = [
    path("agreement/", views.leaderboard_view, name="agreement"),
    path(JUDGE, views.judge_verdict_view, name="judge-verdict"),
    path(JUDGE + "items/", views.compared_item_list_view, name="judge-items"),
    path(JUDGE + "reveal-audit/", views.reveal_audit_view, name="reveal-audit"),
    path(JUDGE + "probes/", probe_views.probe_report_view, name="judge-probes"),
    path(JUDGE + "drift/", drift_views.drift_history_view, name="judge-drift"),
    path(JUDGE + "label-more/", views.additional_labels_view, name="label-more"),
    path(JUDGE + "freeze/", views.freeze_verdict_view, name="freeze-verdict"),
    path(JUDGE + "report/", views.judge_report_download_view, name="judge-report"),
    path(FROZEN, views.frozen_verdict_detail_view, name="frozen-verdict"),
]
api = [
    path("agreement/", route_methods(get=endpoints.get_agreement), name="agreement"),
    path(JUDGE + "items/", route_methods(get=endpoints.list_compared_items), name="judge-items"),
    path(JUDGE + "reveal-audit/", route_methods(post=endpoints.reveal_audit_items), name="reveal-audit"),
    path(JUDGE + "probes/", route_methods(get=probe_api.get_probes, post=probe_api.run_probe), name="judge-probes"),
    path(
        JUDGE + "drift/",
        route_methods(get=drift_api.get_drift, post=drift_api.check_drift, put=drift_api.schedule_drift_checks),
        name="judge-drift",
    ),
    path(JUDGE + "label-more/", route_methods(post=endpoints.queue_more_labels), name="label-more"),
    path(JUDGE + "freeze/", route_methods(post=endpoints.freeze_verdict), name="freeze-verdict"),
    path(JUDGE + "report/", route_methods(get=endpoints.download_judge_report), name="judge-report"),
    path("agreement/frozen/", route_methods(get=endpoints.list_frozen_verdicts), name="frozen-verdicts"),
    path(FROZEN, route_methods(get=endpoints.get_frozen_verdict), name="frozen-verdict"),
]
