from django.urls import path

from evalweb.routing import views_in
from projects.api.endpoints import route_methods

export_api = views_in("ingestion.exports.api_views")
export_pages = views_in("ingestion.exports.views")
import_api = views_in("ingestion.imports.api_views")
import_pages = views_in("ingestion.imports.views")

EXPORT_PATH = "runs/<int:run_id>/export/<slug:what>.<slug:suffix>"

pages = [
    path("upload/", import_pages.upload_view, name="upload"),
    path(EXPORT_PATH, export_pages.export_view, name="export"),
]
api = [
    path("imports/", route_methods(post=import_api.create_import), name="imports"),
    path(EXPORT_PATH, route_methods(get=export_api.export_run), name="export"),
]
