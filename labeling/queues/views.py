from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from evalcore.errors import ConflictError, InputError, TooLargeError
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from labeling.adjudication.services import get_item_and_criterion
from labeling.levels import build_level_choices
from labeling.models import AssignmentState, DrawMethod
from labeling.queues.forms import QueueForm
from labeling.queues.rater_stats import build_rater_reports
from labeling.queues.sampling import sample_queue
from labeling.queues.selectors import get_project_queues, list_skips, summarize_draw, summarize_queue
from labeling.queues.services import QueueUpdate, apply_queue_update, delete_queue, is_queue_unused
from labeling.queues.skipped import SettlementRequest, list_unsettled_items, settle_item
from labeling.selectors import get_assignable_queue_items
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import DeletionSummary, handle_deletion_form

MAX_SKIPS_SHOWN = 100


class SettlementFormData(SettlementRequest):
    level: str | None = None  # the form sends "not applicable" as a blank field


@require_permission(Permission.VIEW)
def queue_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    queues, closed = get_project_queues(access.project), "closed" in request.GET
    result_page = get_requested_page(request, queues.filter(closed=closed).order_by("-pk"), 20)
    context = {
        "page": result_page,
        "queues": list(map(summarize_queue, result_page)),
        "closed": closed,
        "any_closed": queues.filter(closed=True).exists(),
    }
    return render(request, "labeling/queue_list.html", context)


@require_permission(Permission.EDIT)
def queue_create_view(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    runs = list(project.runs.order_by("-pk").values_list("pk", "name"))
    selected_runs = [name for pk, name in runs if str(pk) in request.GET.getlist("run")] or [
        name for _, name in runs[:1]
    ]
    form = QueueForm(
        project, request.POST or None, initial={"runs": selected_runs, "rubric": request.GET.get("rubric")}
    )
    if form.is_valid():
        try:
            return redirect("queue", project.slug, sample_queue(access, form.to_request()).pk)
        except (InputError, TooLargeError) as error:
            for problem in error.problems:
                field = problem.field if problem.field in form.fields else None
                form.add_error(field, problem.message[0].upper() + problem.message[1:])
    context = {"form": form, "has_runs": bool(runs), "has_rubrics": project.rubrics.exists()}
    return render(request, "labeling/queue_form.html", context, status=400 if form.errors else 200)


@require_permission(Permission.VIEW, post=Permission.EDIT)
def queue_detail_view(request: HttpRequest, access: Access, queue_id: int) -> HttpResponse:
    queue = get_object_or_404(get_project_queues(access.project), pk=queue_id)
    if request.method == "POST":
        apply_queue_update(queue, parse_form_data(request.POST, QueueUpdate))
        return redirect(request.path)
    draw, reports = summarize_draw(queue), build_rater_reports(queue)
    context = {
        "queue": summarize_queue(queue),
        "rubric": queue.rubric_version.rubric,
        "draw": draw,
        "method": DrawMethod(draw.method).label,
        "reports": reports,
        "compared_reports": [rater for rater in reports if rater.criteria],
        "skips": list_skips(access, queue)[:MAX_SKIPS_SHOWN],
        "unsettled": list_unsettled_items(access, queue),
        "is_unused": is_queue_unused(queue),
        "has_assignable_items": get_assignable_queue_items(access.user).filter(queue=queue).exists(),
    }
    return render(request, "labeling/queue_detail.html", context)


@require_permission(Permission.EDIT)
def skipped_item_view(request: HttpRequest, access: Access, queue_id: int) -> HttpResponse:
    """Show the first unsettled item of the queue. A POST settles it and redirects to the next."""
    queue, problems = get_object_or_404(get_project_queues(access.project), pk=queue_id), []
    if request.method == "POST":
        try:
            settle_item(access, queue, parse_form_data(request.POST, SettlementFormData))
            return redirect(request.path)
        except InputError as error:
            problems = error.problems
        except ConflictError as error:
            messages.error(request, str(error))
            return redirect(request.path)
    unsettled = list_unsettled_items(access, queue)
    context = {"queue": queue, "unsettled": unsettled, "problems": problems, "note": request.POST.get("note", "")}
    for entry in unsettled.results[:1]:
        item, criterion = get_item_and_criterion(access, entry.item_id, entry.criterion_id)
        skips = queue.assignments.filter(queue_item__item=item, state=AssignmentState.SKIPPED)
        context |= {
            "item": item,
            "criterion": criterion,
            "choices": build_level_choices(criterion.spec),
            "skips": skips.select_related("rater"),
        }
    return render(request, "labeling/skipped.html", context, status=400 if problems else 200)


@require_permission(Permission.EDIT)
def queue_delete_view(request: HttpRequest, access: Access, queue_id: int) -> HttpResponse:
    queue, slug = get_object_or_404(access.project.queues, pk=queue_id), access.project.slug
    deletion = DeletionSummary("queue", queue.name, loss="", has_labels=False)
    cancel_url, success_url = reverse("queue", args=[slug, queue_id]), reverse("queues", args=[slug])
    return handle_deletion_form(request, deletion, lambda _: delete_queue(access, queue), cancel_url, success_url)
