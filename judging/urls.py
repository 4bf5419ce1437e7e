from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

endpoints = views_in("judging.api_views")
views = views_in("judging.views")

pages = [
    path("judges/", views.judge_list_view, name="judges"),
    path("judges/new/", views.judge_edit_view, name="judge-new"),
    path("judges/<int:judge_id>/delete/", views.judge_delete_view, name="judge-delete"),
    path("judges/versions/<int:version_id>/", views.judge_version_view, name="judge-version"),
    path("judges/versions/<int:version_id>/edit/", views.judge_edit_view, name="judge-edit"),
    path("judges/start/", views.judge_run_start_view, name="judge-start"),
    path("judges/runs/<int:judge_run_id>/", views.judge_run_detail_view, name="judge-run"),
    path("judges/runs/<int:judge_run_id>/steer/", views.judge_run_control_view, name="judge-run-steer"),
]

_VERSION, _RUN = "judge-versions/<int:version_id>/", "judge-runs/<int:judge_run_id>/"

api = [
    path("judges/", route_methods(get=endpoints.list_judges, post=endpoints.create_judge), name="judges"),
    path("judges/<int:judge_id>/", route_methods(delete=endpoints.delete_judge), name="judge"),
    path(_VERSION, route_methods(get=endpoints.get_judge_version), name="judge-version"),
    path(f"{_VERSION}use/", route_methods(post=endpoints.use_judge_version), name="judge-version-use"),
    path(
        "judge-runs/", route_methods(get=endpoints.list_judge_runs, post=endpoints.start_judge_run), name="judge-runs"
    ),
    path("judge-runs/estimate/", route_methods(post=endpoints.estimate_judge_run), name="judge-run-estimate"),
    path(_RUN, route_methods(get=endpoints.get_judge_run), name="judge-run"),
    path(f"{_RUN}consistency/", route_methods(get=endpoints.get_judge_run_consistency), name="judge-run-consistency"),
    path(f"{_RUN}cancel/", route_methods(post=endpoints.cancel_judge_run), name="judge-run-cancel"),
    path(f"{_RUN}resume/", route_methods(post=endpoints.resume_judge_run), name="judge-run-resume"),
]
