from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

judgments_api = views_in("reporting.judgments.api_views")
judgments_pages = views_in("reporting.judgments.views")

pages = [path("judges/judgments/<int:judgment_id>/", judgments_pages.judgment_detail_view, name="judgment")]
api = [
    path("judgments/", route_methods(get=judgments_api.list_judgments), name="judgments"),
    path("judgments/<int:judgment_id>/", route_methods(get=judgments_api.get_judgment), name="judgment"),
]
