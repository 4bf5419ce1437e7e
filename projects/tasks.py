from django.contrib.sessions.models import Session
from django.utils import timezone

from projects.accounts.services import ATTEMPT_WINDOW
from projects.administration.services import purge_project
from projects.api.idempotency import RECORD_TTL
from projects.models import IdempotencyRecord, Invitation, PasswordAttempt, Project, SignInLink


def delete_expired_records() -> None:
    """Delete expired rows, and complete interrupted project deletions."""
    now = timezone.now()
    Session.objects.filter(expire_date__lt=now).delete()
    SignInLink.objects.filter(expires_at__lt=now).delete()
    Invitation.objects.filter(expires_at__lt=now).delete()
    PasswordAttempt.objects.filter(at__lt=now - ATTEMPT_WINDOW).delete()
    IdempotencyRecord.objects.filter(created_at__lt=now - RECORD_TTL).delete()
    for project in Project.objects.filter(deleted=True):
        purge_project(project)
