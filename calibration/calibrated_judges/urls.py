from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

endpoints = views_in("calibration.calibrated_judges.api_views")
views = views_in("calibration.calibrated_judges.views")

MAPS = "score-maps/"
MAP = "score-maps/<int:map_id>/"

pages = [
    path("agreement/" + MAPS, views.score_map_list_view, name="score-maps"),
    path("agreement/" + MAP, views.score_map_detail_view, name="score-map"),
]
api = [
    path(MAPS, route_methods(get=endpoints.list_score_maps, post=endpoints.fit_score_map), name="score-maps"),
    path(MAP, route_methods(get=endpoints.get_score_map), name="score-map"),
    path(MAP + "runs/<int:run_id>/", route_methods(get=endpoints.list_mapped_scores), name="mapped-scores"),
]
