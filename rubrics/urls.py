from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

rubrics_api = views_in("rubrics.api_views")
rubrics_pages = views_in("rubrics.views")

# The edit and delete views count the affected labels, so their URLs are in `labeling`.
pages = [
    path("rubrics/", rubrics_pages.rubric_list_view, name="rubrics"),
    path("rubrics/<int:rubric_id>/", rubrics_pages.rubric_detail_view, name="rubric"),
    path("rubrics/versions/<int:version_id>.yaml", rubrics_pages.rubric_download_view, name="rubric-download"),
]

api = [
    path("rubrics/", route_methods(get=rubrics_api.list_rubrics, post=rubrics_api.save_rubric), name="rubrics"),
    path("rubrics/starters/", route_methods(get=rubrics_api.list_starter_rubrics), name="rubric-starters"),
]
