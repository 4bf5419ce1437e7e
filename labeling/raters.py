from contextlib import suppress
from itertools import count

from django.db.models import QuerySet
from django.utils import timezone

from labeling.models import Rater
from projects.access import ROLE_PERMISSIONS, Access, Permission
from projects.models import Project

LABELING_ROLES = [role for role, granted in ROLE_PERMISSIONS.items() if Permission.LABEL in granted]


def get_default_rater_count(project: Project) -> int:
    """Return the default `raters_per_item`: 2, which measures agreement, unless only one user can label."""
    members = project.memberships.filter(role__in=LABELING_ROLES, user__is_active=True)
    invited = project.invitations.filter(role__in=LABELING_ROLES, expires_at__gt=timezone.now())
    return 2 if members.count() + invited.count() > 1 else 1


def get_active_raters(project_id: int) -> QuerySet[Rater]:
    """Return the raters whose users may currently label in the project."""
    return Rater.objects.filter(
        project=project_id,
        user__is_active=True,
        user__memberships__project=project_id,
        user__memberships__role__in=LABELING_ROLES,
    )


def get_or_create_rater(access: Access) -> Rater:
    """Return the user's rater. An imported rater of the same name is never reused: it may be another person."""
    with suppress(Rater.DoesNotExist):
        return Rater.objects.get(project=access.project, user=access.user)
    raters, username = access.project.raters, access.user.username
    names = (username if number == 1 else f"{username} ({number})" for number in count(1))
    name = next(name for name in names if not raters.filter(name=name).exclude(user=access.user).exists())
    return raters.get_or_create(user=access.user, defaults={"name": name})[0]
