from datetime import datetime

from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from evalcore.schema import ResponseSchema, build_from_instance
from evalweb.pagination import Page, PageQuery, paginate_by_cursor
from model_calls.templating import OutputForm, PromptSpec, PromptStep
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint
from prompts.library.services import store_prompt
from prompts.models import PromptVersion


class PromptResponse(ResponseSchema):
    id: int
    name: str
    number: int
    digest: str
    created_at: datetime
    steps: list[PromptStep]
    output: OutputForm


class PromptQuery(PageQuery):
    name: str | None = None


def _serialize_prompt(prompt: PromptVersion) -> PromptResponse:
    return build_from_instance(PromptResponse, prompt, **prompt.content)


@define_endpoint(Permission.VIEW)
def list_prompts(request: Request, access: Access, query: PromptQuery) -> Page[PromptResponse]:
    """The versions of the project's prompts, newest first."""
    versions = access.project.prompt_versions.filter(**query.model_dump(include={"name"}, exclude_none=True))
    return paginate_by_cursor(request, query, versions, _serialize_prompt)


@define_endpoint(Permission.SUBMIT, status=201)
def save_prompt(access: Access, body: PromptSpec) -> PromptResponse:
    """Save a wording of a prompt. One that is already saved under this name keeps its version."""
    return _serialize_prompt(store_prompt(access, body))


@define_endpoint(Permission.VIEW)
def get_prompt(access: Access, prompt_id: int) -> PromptResponse:
    """One version of a prompt."""
    return _serialize_prompt(get_object_or_404(access.project.prompt_versions, pk=prompt_id))
