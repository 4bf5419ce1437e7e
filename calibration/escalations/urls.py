from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

endpoints = views_in("calibration.escalations.api_views")
views = views_in("calibration.escalations.views")

ESCALATIONS = "runs/<int:run_id>/escalations/"
ESCALATION = "escalations/<int:escalation_id>/"

pages = [
    path(ESCALATIONS, views.escalation_list_view, name="escalations"),
    path("runs/" + ESCALATION, views.escalation_detail_view, name="escalation"),
]
api = [
    path(
        ESCALATIONS, route_methods(get=endpoints.list_escalations, post=endpoints.create_escalation), name="escalations"
    ),
    path(ESCALATION, route_methods(get=endpoints.get_escalation), name="escalation"),
    path(ESCALATION + "decisions/", route_methods(get=endpoints.list_decisions), name="decisions"),
    path(ESCALATION + "queue/", route_methods(post=endpoints.queue_escalation), name="escalation-queue"),
]
