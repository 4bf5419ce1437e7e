from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

endpoints = views_in("calibration.sampling_plans.api_views")
views = views_in("calibration.sampling_plans.views")

PLANS = "runs/<int:run_id>/plans/"
PLAN = "plans/<int:plan_id>/"

pages = [path(PLANS, views.plan_list_view, name="plan-new"), path("runs/" + PLAN, views.plan_detail_view, name="plan")]
api = [
    path(PLANS, route_methods(get=endpoints.list_plans, post=endpoints.create_plan), name="plans"),
    path(PLAN, route_methods(get=endpoints.get_plan), name="plan"),
    path(PLAN + "rounds/", route_methods(post=endpoints.draw_plan_round), name="plan-rounds"),
]
