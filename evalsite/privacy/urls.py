from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

privacy_api = views_in("evalsite.privacy.api_views")
privacy_pages = views_in("evalsite.privacy.views")
datasets_api = views_in("cases.datasets.api_views")

DATASET = "datasets/<int:dataset_id>/"

pages = [
    path(DATASET + "delete/", privacy_pages.delete_dataset_view, name="dataset-delete"),
    path("settings/privacy/", privacy_pages.privacy_settings_view, name="privacy"),
    path("settings/privacy/erase/", privacy_pages.erase_case_view, name="erase-case"),
]
api = [
    path(
        DATASET,
        route_methods(
            get=datasets_api.get_dataset, patch=datasets_api.set_dataset_privacy, delete=privacy_api.remove_dataset
        ),
        name="dataset",
    ),
    path("retention/", route_methods(put=privacy_api.set_retention), name="retention"),
    path("erasures/", route_methods(post=privacy_api.erase_case), name="erasures"),
]
