from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

reports = views_in("reporting.runs.api_views")
views = views_in("reporting.runs.views")
home = views_in("reporting.dashboard.views")
runs_api = views_in("cases.runs.api_views")

RUN = "runs/<int:run_id>/"

pages = [
    path("", home.home_view, name="home"),
    path("runs/", views.run_list_view, name="runs"),
    path(RUN, views.run_detail_view, name="run"),
    path(RUN + "delete/", views.run_delete_view, name="run-delete"),
    path("runs/outputs/<int:output_id>/", views.output_detail_view, name="output"),
    path("runs/items/<int:item_id>/", views.item_redirect_view, name="item"),
]
api = [
    path(
        RUN, route_methods(get=runs_api.get_run, patch=runs_api.link_experiment, delete=reports.remove_run), name="run"
    ),
    path(RUN + "outputs/", route_methods(get=reports.list_outputs), name="outputs"),
    path(RUN + "report/", route_methods(get=reports.get_run_report), name="report"),
    path("outputs/<int:output_id>/", route_methods(get=reports.get_output), name="output"),
]
