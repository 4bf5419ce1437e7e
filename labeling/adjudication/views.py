from django.contrib import messages
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from cases.models import Item
from evalcore.errors import InputError
from evalweb.pagination import get_requested_page
from evalweb.request_data import parse_form_data
from labeling.adjudication.disputes import DisputeFilter, find_disputes
from labeling.adjudication.rater_labels import reveal_labels
from labeling.adjudication.services import RulingRequest, find_exposed_item_ids, get_item_and_criterion, store_ruling
from labeling.levels import build_level_choices
from labeling.models import Ruling
from labeling.selectors import find_open_item_ids
from projects.access import Access, Permission
from projects.decorators import require_permission

PAGE_SIZE = 25
NOT_COUNTED_MESSAGE = "The ruling is saved but does not count, because you have seen a judge's score for the item."


class RulingFormData(RulingRequest):
    level: str | None = None  # the form sends "not applicable" as a blank field


@require_permission(Permission.VIEW)
def dispute_list_view(request: HttpRequest, access: Access) -> HttpResponse:
    filters = parse_form_data(request.GET, DisputeFilter)
    disputes = find_disputes(access, filters)
    result_page = get_requested_page(request, disputes.subjects, PAGE_SIZE)
    items = Item.objects.filter(pk__in=[item_id for item_id, _ in result_page])
    texts = {
        pk: sides for pk, *sides in items.values_list("pk", Left("output__text", 300), Left("output_b__text", 300))
    }
    context = {
        "filters": filters,
        "page": result_page,
        "rows": [(label_set, *texts[label_set.item_id]) for label_set in reveal_labels(access, list(result_page))],
        "exposed_ids": find_exposed_item_ids(access, texts),
        "held_back": disputes.held_back,
        "queues": access.project.queues.order_by("-pk"),
        "criteria": access.project.criteria.order_by("key", "pk"),
        "raters": access.project.raters.order_by("name"),
    }
    return render(request, "labeling/dispute_list.html", context)


@require_permission(Permission.VIEW, post=Permission.EDIT)
def ruling_view(request: HttpRequest, access: Access, item_id: int, criterion_id: int) -> HttpResponse:
    item, criterion = get_item_and_criterion(access, item_id, criterion_id)
    filters, problems = parse_form_data(request.GET, DisputeFilter), []
    if request.method == "POST":
        try:
            ruling = store_ruling(access, item, criterion, parse_form_data(request.POST, RulingFormData))
            return _redirect_after_ruling(request, access, filters, ruling)
        except InputError as error:
            problems = error.problems
    is_hidden = bool(find_open_item_ids(access.user, [item.pk])) and not filters.reveal
    label_set = None if is_hidden else reveal_labels(access, [(item.pk, criterion.pk)])[0]
    context = {
        "item": item,
        "criterion": criterion.spec,
        "criterion_id": criterion.pk,
        "is_exposed": bool(find_exposed_item_ids(access, [item.pk])),
        "choices": build_level_choices(criterion.spec),
        "label_set": label_set,
        "note": request.POST.get("note", label_set.ruling.note if label_set and label_set.ruling else ""),
        "problems": problems,
    }
    return render(request, "labeling/ruling.html", context, status=400 if problems else 200)


def _redirect_after_ruling(
    request: HttpRequest, access: Access, filters: DisputeFilter, ruling: Ruling
) -> HttpResponse:
    """Redirect to the same page, or, if the query has `next`, to the next dispute that the user can rule on blind."""
    query, slug = f"?{request.GET.urlencode()}", access.project.slug
    level, message = (
        (messages.SUCCESS, "The ruling is saved.") if ruling.blind else (messages.WARNING, NOT_COUNTED_MESSAGE)
    )
    if "next" not in request.GET:
        messages.add_message(request, level, message)
        return redirect(request.get_full_path())
    disputes = find_disputes(access, filters)
    exposed_ids = find_exposed_item_ids(access, [item_id for item_id, _ in disputes.subjects])
    open_count = len(disputes.subjects) + disputes.held_back
    messages.add_message(
        request, level, f"{message} {open_count:,} left." if open_count else f"{message} All are settled."
    )
    for item_id, criterion_id in disputes.subjects:
        if item_id not in exposed_ids:
            return redirect(reverse("ruling", args=[slug, item_id, criterion_id]) + query)
    return redirect(reverse("disputes", args=[slug]) + query)
