from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from cases.datasets.selectors import get_dataset_or_404
from evalcore.errors import ConflictError, NotFoundError
from evalsite.privacy import retention, services
from evalsite.privacy.dataset_deletion import delete_dataset, describe_dataset_deletion
from projects.access import Access, Permission
from projects.decorators import require_permission
from projects.forms import handle_deletion_form, handle_form


@require_permission(Permission.MANAGE)
def privacy_settings_view(request: HttpRequest, access: Access) -> HttpResponse:
    def submit_form() -> HttpResponse | dict[str, Any]:
        fields = {"days": request.POST.get("days") or None, "confirm": request.POST.get("confirm", "")}
        try:
            days = retention.set_retention(access, retention.RetentionRequest.parse(fields)).days
        except ConflictError as error:
            return {"warning": str(error), "form_values": request.POST}
        messages.success(request, f"Text is erased after {days} days." if days else "Text is kept for ever.")
        return redirect("privacy", access.project.slug)

    context = {"datasets": access.project.datasets.order_by("name")}
    return handle_form(request, "evalsite/privacy.html", submit_form, lambda: context)


@require_permission(Permission.MANAGE)
def erase_case_view(request: HttpRequest, access: Access) -> HttpResponse:
    query_fields = {"dataset_id": request.GET.get("dataset"), "case": request.GET.get("case")}
    form_fields = {"confirm": request.POST.get("confirm", ""), "also": request.POST.getlist("also")}
    erasure_request = services.ErasureRequest.parse(query_fields | form_fields)
    try:
        context = {
            "erasure": services.preview_erasure(access.project, erasure_request),
            "selected_ids": erasure_request.also,
        }
    except NotFoundError as error:
        messages.error(request, str(error))
        return redirect("privacy", access.project.slug)

    def submit_form() -> HttpResponse:
        services.erase_case(access, erasure_request)
        messages.success(request, f"Erased the text of the case {erasure_request.case}. Its scores stay.")
        return redirect("privacy", access.project.slug)

    return handle_form(request, "evalsite/erase_case.html", submit_form, lambda: context)


@require_permission(Permission.EDIT)
def delete_dataset_view(request: HttpRequest, access: Access, dataset_id: int) -> HttpResponse:
    dataset, slug = get_dataset_or_404(access, dataset_id), access.project.slug
    return handle_deletion_form(
        request,
        describe_dataset_deletion(dataset),
        lambda confirmation: delete_dataset(access, dataset, confirmation),
        cancel_url=reverse("dataset", args=[slug, dataset.id]),
        success_url=reverse("datasets", args=[slug]),
    )
