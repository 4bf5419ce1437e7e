"""Request handling for HTML forms, including the confirmation that deleting human labels requires."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from pydantic import Field

from evalcore.errors import ConflictError, InputError
from evalcore.schema import InputSchema
from evalweb.middleware import ThrottledError
from evalweb.request_data import parse_form_data
from projects.models import User


def get_authenticated_user(request: HttpRequest) -> User:
    """Return `request.user`, typed, in a view that requires login."""
    return cast(User, request.user)


def handle_form(
    request: HttpRequest,
    template: str,
    submit: Callable[[], HttpResponse | dict[str, Any]],
    get_context: Callable[[], dict[str, Any]] = dict,
) -> HttpResponse:
    """Render `template`. On POST, first call `submit`, which returns a response or extra context.

    If `submit` rejects the input, the context has its `problems`, and the submitted data as `form_values`.
    """
    result: HttpResponse | dict[str, Any] = {}
    status = 200
    if request.method == "POST":
        try:
            result = submit()
        except (InputError, ConflictError, ThrottledError) as error:
            result, status = {"problems": error.problems, "form_values": request.POST}, error.status
    if isinstance(result, HttpResponse):
        return result
    return render(request, template, get_context() | result, status=status)


class DeletionConfirmationQuery(InputSchema):
    confirm: str = Field("", description="The name of the object to delete. Required if it has labels.")


@dataclass(frozen=True)
class DeletionSummary:
    kind: str
    name: str
    loss: str  # the dependent data, such as "40 outputs and 120 labels"
    has_labels: bool

    def check_confirmation(self, confirmation: str) -> None:
        if self.has_labels and confirmation.strip() != self.name.strip():
            raise ConflictError(
                f"Deleting the {self.kind} {self.name!r} also deletes {self.loss}. "
                f"To proceed, give {self.name!r} as the confirmation."
            )


def handle_deletion_form(
    request: HttpRequest, deletion: DeletionSummary, delete: Callable[[str], object], cancel_url: str, success_url: str
) -> HttpResponse:
    """Render the form on GET. On POST, call `delete(confirmation)`, which must check it, then redirect."""

    def submit_form() -> HttpResponse:
        delete(parse_form_data(request.POST, DeletionConfirmationQuery).confirm)
        messages.success(request, f"Deleted the {deletion.kind} {deletion.name}.")
        return redirect(success_url)

    context = {"deletion": deletion, "cancel_url": cancel_url}
    return handle_form(request, "projects/confirm_deletion.html", submit_form, lambda: context)
