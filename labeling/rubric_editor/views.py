from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import uuid4

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from evalcore.errors import ConflictError, InputError
from evalcore.rubric_spec import CriterionSpec
from evalcore.schema import InputSchema
from evalweb.request_data import parse_form_data
from labeling.rubric_editor.services import compute_edit_impact, delete_rubric, describe_rubric_deletion
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import handle_deletion_form
from rubrics.drafts import (
    EDITOR_SCALES,
    RubricDraft,
    apply_editor_command,
    create_blank_draft,
    parse_draft_form,
    validate_draft,
)
from rubrics.models import Rubric
from rubrics.services import activate_rubric
from rubrics.starters import load_starter_rubrics

# The cookie tells the editor which draft in the browser's storage has been saved, and can be deleted.
SAVED_DRAFT_COOKIE = "saved_rubric_draft"
SAVED_DRAFT_COOKIE_MAX_AGE = timedelta(days=365)


class EditorFormData(InputSchema):
    """The editor's fields other than the draft."""

    do: str = ""  # the command: "save", "preview", or one for `apply_editor_command`
    base: str = ""  # the id of the version that was current when editing started
    confirmed: str = ""  # the digest of the draft whose impact the user accepted
    draft_id: str = ""


@require_permission(Permission.EDIT)
def rubric_editor_view(request: HttpRequest, access: Access, rubric_id: int | None = None) -> HttpResponse:
    rubric = get_object_or_404(access.project.rubrics, pk=rubric_id) if rubric_id is not None else None
    draft = parse_draft_form(request.POST) if request.POST else _build_initial_draft(request, rubric)
    if rubric:
        draft["name"] = rubric.name
    form, current_id = parse_form_data(request.POST, EditorFormData), rubric.current_id if rubric else ""
    context: dict[str, Any] = {"rubric": rubric, "draft": draft, "base": form.base or current_id}
    context |= {"draft_id": uuid4().hex, "saved_draft_id": request.COOKIES.get(SAVED_DRAFT_COOKIE, "")}
    if form.do == "save":
        try:
            if response := _save_draft(request, access, rubric, draft, form):
                _mark_draft_saved(response, form.draft_id, request.path)
                return response
            context["confirming"] = True
        except (InputError, ConflictError) as error:
            # After the conflict is reported, the next save may overwrite the newer version.
            context |= {"problems": error.problems, "base": current_id}
    else:
        apply_editor_command(draft, form.do)
    context |= {"scales": EDITOR_SCALES, **_build_preview_context(access, draft)}
    template = "labeling/editor_preview.html" if form.do == "preview" else "labeling/editor.html"
    return render(request, template, context, status=400 if "problems" in context else 200)


@require_permission(Permission.EDIT)
def rubric_delete_view(request: HttpRequest, access: Access, rubric_id: int) -> HttpResponse:
    rubric, slug = get_object_or_404(access.project.rubrics, pk=rubric_id), access.project.slug
    cancel_url, success_url = reverse("rubric", args=[slug, rubric_id]), reverse("rubrics", args=[slug])
    delete = partial(delete_rubric, access, rubric)
    return handle_deletion_form(request, describe_rubric_deletion(rubric), delete, cancel_url, success_url)


def _build_initial_draft(request: HttpRequest, rubric: Rubric | None) -> RubricDraft:
    if rubric:
        versions = {str(version.number): version for version in rubric.versions.all()}
        version = versions.get(request.GET.get("version", ""), rubric.current)
        return version.content if version else create_blank_draft()
    starter = load_starter_rubrics().get(request.GET.get("starter", ""))
    return starter.model_dump(mode="json") if starter else create_blank_draft()


def _save_draft(
    request: HttpRequest, access: Access, rubric: Rubric | None, draft: RubricDraft, form: EditorFormData
) -> HttpResponse | None:
    """Save `draft` and return a redirect. Return None if it orphans labels and its digest is not yet confirmed."""
    spec = validate_draft(draft)
    if rubric is None and access.project.rubrics.filter(name=spec.name).exists():
        raise ConflictError(f"There is already a rubric named {spec.name!r}. Choose another name.")
    if rubric and form.base != str(rubric.current_id):
        raise ConflictError("Someone saved another version while you were editing. Save again to replace it.")
    impact = compute_edit_impact(access.project, spec)
    if impact.left_behind and form.confirmed != spec.digest:
        return None
    version = activate_rubric(access.project, spec)
    queue_notice = " Open queues keep their version until you move them on, from their own pages."
    messages.success(
        request, f"Version {version.number} is now the current one.{queue_notice if impact.open_queues else ''}"
    )
    return redirect("rubric", access.project.slug, version.rubric_id)


def _mark_draft_saved(response: HttpResponse, draft_id: str, path: str) -> None:
    if draft_id.isascii() and draft_id.isalnum():
        response.set_cookie(
            SAVED_DRAFT_COOKIE, draft_id, SAVED_DRAFT_COOKIE_MAX_AGE, path=path, httponly=True, samesite="Lax"
        )


def _build_preview_context(access: Access, draft: RubricDraft) -> dict[str, Any]:
    """Return the valid criteria of `draft`, its impact, and a sample item if the project has one."""
    criteria = []
    for index, criterion in enumerate(draft["criteria"]):
        with suppress(InputError):
            placeholders = {"id": criterion["id"] or f"criterion {index + 1}", "question": criterion["question"] or "…"}
            criteria.append((index, CriterionSpec.parse(criterion | placeholders)))
    pairs = bool(criteria) and all(criterion.scale.is_pairwise for _, criterion in criteria)
    run = access.project.runs.filter(has_pairs=pairs, dataset_version__holdout_size=0).order_by("pk").last()
    context: dict[str, Any] = {"criteria": criteria, "item": run.items.first() if run else None}
    with suppress(InputError):
        spec = validate_draft(draft)
        context |= {"impact": compute_edit_impact(access.project, spec), "digest": spec.digest}
    return context
