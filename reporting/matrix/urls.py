from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

matrix = views_in("reporting.matrix.api_views")
views = views_in("reporting.matrix.views")

RUN = "runs/<int:run_id>/"
GENERATION = "prompts/generations/<int:generation_id>/"

pages = [
    path(f"prompts/{RUN}", views.matrix_view, name="matrix"),
    path(f"prompts/{RUN}cell/", views.cell_detail_view, name="cell"),
    path(f"prompts/{RUN}sides/", views.side_by_side_view, name="sides"),
    path(f"prompts/{RUN}regressions/", views.regressions_view, name="changes"),
    path(GENERATION, views.matrix_view, name="generation"),
    path(GENERATION + "cell/", views.cell_detail_view, name="generation-cell"),
    path("prompts/history/", views.latest_history_view, name="history"),
    path("prompts/history/<int:dataset_id>/", views.history_view, name="history"),
]
api = [
    path(RUN + "matrix/", route_methods(get=matrix.get_matrix), name="matrix"),
    path(RUN + "cell/", route_methods(get=matrix.get_matrix_cell), name="cell"),
    path(RUN + "sides/", route_methods(get=matrix.get_side_by_side), name="sides"),
    path(RUN + "regressions/", route_methods(get=matrix.get_regressions), name="regressions"),
    path("datasets/<int:dataset_id>/history/", route_methods(get=matrix.get_dataset_history), name="history"),
]
