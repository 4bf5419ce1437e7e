"""A URLconf with sample endpoints, for testing the endpoint infrastructure."""

from django.urls import include, path
from rest_framework.request import Request

from evalcore.errors import InputError
from evalcore.schema import InputSchema, ResponseSchema
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.api import urls
from projects.api.endpoints import define_endpoint, route_methods
from projects.api.uploads import Upload
from projects.audit import record_audit_event

hooks = []


class CreateNoteRequest(InputSchema):
    text: str
    file: Upload | None = None


class Note(ResponseSchema):
    subject: str


class StartedJob(ResponseSchema):
    status_url: str


def write_note(access, body):
    for hook in hooks:
        hook()
    if body.text == "refused":
        raise InputError("That note is refused.")
    record_audit_event(access, "note", body.text)
    return Note(subject=body.text)


@define_endpoint(Permission.SUBMIT, status=201)
def add_note(access: Access, body: CreateNoteRequest) -> Note:
    return write_note(access, body)


@define_endpoint(Permission.MANAGE, status=201)
def add_secret(access: Access, body: CreateNoteRequest) -> Note:
    return write_note(access, body)


@define_endpoint(Permission.VIEW)
def list_notes(access: Access, request: Request, query: PageQuery) -> Page[Note]:
    return paginate_by_cursor(request, query, access.project.audit_events.filter(action="note"), Note.model_validate)


@define_endpoint(Permission.SUBMIT, status=202)
def start_job(access: Access, number: int) -> StartedJob:
    return StartedJob(status_url=f"/jobs/{number}/")


api = [
    path("notes/", route_methods(get=list_notes, post=add_note)),
    path("secrets/", route_methods(post=add_secret)),
    path("jobs/<int:number>/", route_methods(post=start_job)),
]
urlpatterns = [path("api/v1/projects/<slug:project>/", include(api)), path("api/v1/", include(urls.root_api))]
