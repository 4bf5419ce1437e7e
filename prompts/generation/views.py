"""Pages for prompts and generations, and the prompt editor."""

from typing import Any

from django.contrib import messages
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from cases.datasets.versions import get_latest_version, get_version_cases
from cases.holdout import count_holdout_uses
from cases.models import Split
from evalcore.errors import EvalsiteError, InputError, TooLargeError
from evalcore.schema import InputSchema
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from model_calls.jobs.schemas import JobLimits
from model_calls.jobs.selectors import list_model_choices
from model_calls.jobs.services import cancel_job, resume_job
from model_calls.providers.registry import EFFORTS
from model_calls.templating import STRATEGIES, PromptSpec
from projects.access import Access, Permission
from projects.decorators import require_permission
from prompts.generation.api_views import get_generation_or_404
from prompts.generation.editor_state import PromptEditorState, restore_saved_variants, save_variants
from prompts.generation.plans import build_generation_plan, estimate_generation_cost
from prompts.generation.run_file_builder import build_run_file
from prompts.generation.selectors import get_generations
from prompts.generation.services import start_generation
from prompts.generation.suite_config import MAX_REPEATS, MAX_VARIANTS
from prompts.generation.template_fields import render_case_field
from prompts.generation.word_diffs import diff_words
from prompts.library.services import list_latest_prompts
from prompts.models import Generation

PREVIEW_CASE_COUNT = 8
MAX_INLINE_ESTIMATE_CASES = 2000


@require_permission(Permission.VIEW)
def prompt_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    generations = get_generations(access).order_by("-id")
    context = {"page": get_requested_page(request, generations, 20), "prompts": list_latest_prompts(access)}
    return render(request, "generation/prompts.html", context)


@require_permission(Permission.VIEW)
def prompt_detail_view(request: HttpRequest, access: Access, prompt_id: int) -> HttpResponse:
    prompt = get_object_or_404(access.project.prompt_versions, pk=prompt_id)
    versions = access.project.prompt_versions.filter(name=prompt.name).defer("content").order_by("-number")
    previous = versions.filter(number__lt=prompt.number).first()
    generations = get_generations(access).filter(variants__prompt=prompt).distinct()
    context = {
        "prompt": prompt,
        "versions": versions[:50],
        "previous": previous,
        "diff": previous and diff_words(_format_prompt(previous.spec), _format_prompt(prompt.spec)),
        "page": get_requested_page(request, generations.order_by("-id"), 20),
    }
    return render(request, "generation/prompt.html", context)


def _format_prompt(prompt: PromptSpec) -> str:
    parts = (part for step in prompt.steps for part in (f"[{step.name}]", step.system, step.template) if part)
    return "\n\n".join([*parts, f"[output: {prompt.output}]"])


@require_permission(Permission.SUBMIT)
def generation_control_view(request: HttpRequest, access: Access, generation_id: int) -> HttpResponse:
    generation = get_generation_or_404(access, generation_id)
    match request.POST.get("action"):
        case "cancel":
            cancel_job(generation.current_job)
        case "resume":
            limits = parse_form_data(request.POST, JobLimits)
            resume_job(generation.current_job, **limits.model_dump(exclude_unset=True))
    return redirect("generation", access.project.slug, generation.id)


@require_permission(Permission.VIEW)
def run_file_view(request: HttpRequest, access: Access, generation_id: int) -> HttpResponse:
    run_file = build_run_file(access, get_generation_or_404(access, generation_id))
    return HttpResponse(run_file.model_dump_json(indent=2), content_type="application/json")


class PromptEditorQuery(InputSchema):
    generation: int | None = None
    dataset: str | None = None
    prompt: int | None = None


class EditorAction(InputSchema):
    action: str = ""
    source: str = ""


@require_permission(Permission.SUBMIT)
def prompt_editor_view(request: HttpRequest, access: Access) -> HttpResponse:
    if request.method != "POST":
        editor = _load_initial_state(access, parse_form_data(request.GET, PromptEditorQuery))
        return _render_editor(request, access, editor, is_unsaved=False)
    editor, form = PromptEditorState.from_form_data(request.POST), parse_form_data(request.POST, EditorAction)
    try:
        if form.action == "run":
            generation = start_generation(access, build_generation_plan(access, editor.build_request()))
            return redirect("generation", access.project.slug, generation.id)
        if form.action == "save":
            names = ", ".join(f"{p.name} version {p.number}" for p in save_variants(access, editor))
            messages.success(request, f"Saved {names}.")
        if form.action == "sample":
            editor = PromptEditorState.from_sample_suite(access)
    except EvalsiteError as error:
        return _render_editor(request, access, editor, is_unsaved=True, error=error)
    editor.apply_action(access, form.action, form.source)
    return _render_editor(request, access, editor, is_unsaved=form.action not in ("", "save", "sample"))


def _load_initial_state(access: Access, query: PromptEditorQuery) -> PromptEditorState:
    """Return the state of the last generation or save, unless `query` selects another."""
    generations = get_generations(access)
    if query.dataset:
        generations = generations.filter(dataset_version__dataset__name=query.dataset)
    if query.generation:
        generation: Generation | None = get_object_or_404(generations, pk=query.generation)
    else:
        generation = generations.order_by("id").last()
    if generation:
        editor = PromptEditorState.from_generation(generation)
    else:
        editor = PromptEditorState([], {"dataset": query.dataset or _get_default_dataset_name(access)})
    restore_saved_variants(access, editor, generation, any_dataset=not (query.dataset or query.generation))
    if not query.generation:
        editor.settings["split"] = Split.DEV  # the holdout must be selected explicitly each time
    if query.prompt:
        editor.variants = []
    if not editor.variants:
        editor.apply_action(access, "add", str(query.prompt or ""))
    return editor


def _get_default_dataset_name(access: Access) -> str:
    datasets = access.project.datasets.annotate(changed=Max("versions__id")).exclude(changed=None)
    return datasets.order_by("changed").values_list("name", flat=True).last() or ""


def _render_editor(
    request: HttpRequest,
    access: Access,
    editor: PromptEditorState,
    *,
    is_unsaved: bool,
    error: EvalsiteError | None = None,
) -> HttpResponse:
    context: dict[str, Any] = {
        "editor": editor,
        "is_unsaved": is_unsaved,
        "settings": editor.settings,
        "problems": error.problems if error else None,
        "datasets": access.project.datasets.order_by("name").values_list("name", flat=True),
        "models": list_model_choices(),
        "prompts": list_latest_prompts(access),
        "strategies": STRATEGIES,
        "efforts": ("", *EFFORTS),
        "max_repeats": MAX_REPEATS,
        "can_add_variant": len(editor.variants) < MAX_VARIANTS,
        **_build_cases_context(access, editor),
    }
    # The estimate is slow for a large dataset, so htmx requests it after the page loads.
    is_large = context.get("case_count", 0) > MAX_INLINE_ESTIMATE_CASES
    if is_large and "HX-Request" not in request.headers:
        context["is_estimate_deferred"] = True
    else:
        context |= _build_estimate_context(access, editor)
    return render(request, "generation/editor.html", context, status=error.status if error else 200)


def _build_cases_context(access: Access, editor: PromptEditorState) -> dict[str, Any]:
    dataset = access.project.datasets.filter(name=editor.settings.get("dataset", "")).first()
    version = dataset and get_latest_version(dataset)
    if not dataset or not version:
        return {"dataset": dataset}
    preview_cases = get_version_cases(version).filter(split=Split.DEV)[:PREVIEW_CASE_COUNT]
    return {
        "dataset": dataset,
        "version": version,
        "case_count": version.size,
        "dev_size": version.size - version.holdout_size,
        "holdout_uses": count_holdout_uses(dataset),
        "cases": [(case, render_case_field(case, "input") or "") for case in preview_cases],
    }


def _build_estimate_context(access: Access, editor: PromptEditorState) -> dict[str, Any]:
    try:
        plan = build_generation_plan(access, editor.build_request(), sampled=True)
        return {"estimate": estimate_generation_cost(plan)}
    except (InputError, TooLargeError) as error:
        return {"estimate_problems": error.problems}
