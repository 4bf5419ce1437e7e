from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

gates = views_in("reporting.gates.api_views")
gates_pages = views_in("reporting.gates.views")

pages = [
    path("gates/", gates_pages.gate_list_view, name="gates"),
    path("gates/new/", gates_pages.gate_create_view, name="gate-new"),
    path("gates/<int:gate_id>/", gates_pages.gate_detail_view, name="gate"),
]
api = [
    path("gates/", route_methods(get=gates.list_gates, post=gates.apply_gate), name="gates"),
    path("gates/plan/", route_methods(post=gates.plan_gate), name="gate-plan"),
    path("gates/<int:gate_id>/", route_methods(get=gates.get_gate), name="gate"),
    path("gates/<int:gate_id>/report/", route_methods(get=gates.download_gate_report), name="gate-report"),
]
