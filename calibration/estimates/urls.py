from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

endpoints = views_in("calibration.estimates.api_views")
views = views_in("calibration.estimates.views")

pages = [
    path("runs/<int:run_id>/estimates/", views.estimates_view, name="estimates"),
    path("runs/<int:run_id>/differences/", views.differences_view, name="differences"),
]
api = [
    path("runs/<int:run_id>/estimates/", route_methods(get=endpoints.get_estimates), name="estimates"),
    path("runs/<int:run_id>/differences/", route_methods(get=endpoints.get_differences), name="differences"),
]
