from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

datasets = views_in("cases.datasets.api_views")
dataset_pages = views_in("cases.datasets.views")
runs = views_in("cases.runs.api_views")

DATASET = "datasets/<int:dataset_id>/"

pages = [
    path("datasets/", dataset_pages.dataset_list_view, name="datasets"),
    path(DATASET, dataset_pages.dataset_detail_view, name="dataset"),
    path(DATASET + "versions/<int:number>/", dataset_pages.dataset_version_view, name="dataset-version"),
    path(DATASET + "cases/new/", dataset_pages.case_edit_view, name="case-new"),
    path(DATASET + "cases/<int:case_id>/", dataset_pages.case_edit_view, name="case"),
    path(DATASET + "holdout/", dataset_pages.holdout_open_view, name="open-holdout"),
    path("runs/outputs/<int:output_id>/keep/", dataset_pages.failure_copy_view, name="keep-failure"),
]
api = [
    path("runs/", route_methods(get=runs.list_runs, post=runs.push_run), name="runs"),
    path("outputs/<int:output_id>/keep/", route_methods(post=datasets.create_case_from_failure), name="keep-failure"),
    path("datasets/", route_methods(get=datasets.list_datasets, post=datasets.create_dataset), name="datasets"),
    path(DATASET + "cases/", route_methods(get=datasets.list_cases), name="cases"),
    path(DATASET + "holdout/", route_methods(post=datasets.open_dataset_holdout), name="open-holdout"),
    path(
        DATASET + "versions/",
        route_methods(get=datasets.list_dataset_versions, post=datasets.edit_cases),
        name="dataset-versions",
    ),
    path(
        DATASET + "versions/<int:number>/",
        route_methods(get=datasets.get_dataset_version, patch=datasets.review_dataset_version),
        name="dataset-version",
    ),
]
