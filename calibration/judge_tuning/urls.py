from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

endpoints = views_in("calibration.judge_tuning.api_views")
views = views_in("calibration.judge_tuning.views")

PROPOSAL = "proposals/<int:proposal_id>/"

pages = [
    path("judges/proposals/", views.proposal_list_view, name="proposals"),
    path("judges/" + PROPOSAL, views.proposal_detail_view, name="proposal"),
]
api = [
    path("proposals/", route_methods(get=endpoints.list_proposals, post=endpoints.create_proposal), name="proposals"),
    path(PROPOSAL, route_methods(get=endpoints.get_proposal), name="proposal"),
    path(PROPOSAL + "decision/", route_methods(post=endpoints.decide_proposal), name="proposal-decision"),
]
