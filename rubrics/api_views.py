from django.shortcuts import get_object_or_404
from pydantic import Field
from rest_framework.request import Request

from evalcore.rubric_spec import RubricSpec
from evalcore.schema import InputSchema, ResponseSchema
from evalcore.tabular.documents import read_spec
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from projects.api.uploads import Upload
from rubrics.selectors import RubricResponse, build_rubric_response, get_rubrics_with_versions
from rubrics.services import activate_rubric
from rubrics.starters import load_starter_rubrics


class RubricUpload(InputSchema):
    rubric: Upload = Field(description="A YAML or JSON file, or the rubric itself.")


class StarterRubricList(ResponseSchema):
    results: list[RubricSpec]


@define_endpoint(Permission.VIEW)
def list_rubrics(access: Access, request: Request, query: PageQuery) -> Page[RubricResponse]:
    """The project's rubrics, with their versions."""
    return paginate_by_cursor(request, query, get_rubrics_with_versions(access.project), build_rubric_response)


@define_endpoint(Permission.EDIT, status=201)
def save_rubric(access: Access, body: RubricUpload) -> RubricResponse:
    """Make this the current version of the rubric with its name. Earlier versions and their labels remain."""
    return build_rubric_response(activate_rubric(access.project, read_spec(body.rubric, RubricSpec)).rubric)


@define_endpoint(Permission.VIEW)
def get_rubric(access: Access, rubric_id: int) -> RubricResponse:
    """Every version, newest first, with what each one changed."""
    return build_rubric_response(get_object_or_404(get_rubrics_with_versions(access.project), pk=rubric_id))


@define_endpoint(Permission.VIEW)
def list_starter_rubrics(access: Access) -> StarterRubricList:
    """The bundled rubrics."""
    return StarterRubricList(results=list(load_starter_rubrics().values()))
