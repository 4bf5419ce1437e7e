"""Carry erasures and access revocations from the live database into a backup that is being restored."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from cases.models import Case, Dataset, ErasedCase, Output, Privacy, Run
from evalsite.privacy.lines import erase_lines_by_hash
from evalsite.privacy.matching import find_matches
from evalsite.privacy.redaction import erase_stored_responses, scrub_outputs, scrub_runs
from evalsite.privacy.retention import apply_retention
from evalweb.bulk import iter_chunks
from projects.models import AuditEvent, Invitation, Membership, Project, SignInLink, Token, User

MEMBER_ACTIONS = ("member.removed", "member.changed")
REVOCATION_ACTIONS = (
    *MEMBER_ACTIONS,
    "member.deactivated",
    "token.revoked",
    "case.erased",
    "lines.erased",
    "retention.set",
)

# (id, creation time). An id alone is ambiguous, because the backup may be from another installation.
type RowIdentity = tuple[int, datetime]


@dataclass(frozen=True)
class Revocations:
    """Plain values from few columns, because the replaced database may have another version's schema."""

    retention_days: dict[RowIdentity, int | None] = field(default_factory=dict)  # of every project
    users: dict[RowIdentity, tuple[bool, str, datetime | None]] = field(default_factory=dict)
    roles: dict[tuple[int, int], str] = field(default_factory=dict)
    revoked_tokens: dict[str, datetime | None] = field(default_factory=dict)
    open_invitations: set[str] = field(default_factory=set)
    erased_cases: set[RowIdentity] = field(default_factory=set)
    erased_runs: set[RowIdentity] = field(default_factory=set)
    erased_outputs: set[RowIdentity] = field(default_factory=set)  # outside `erased_runs`; timed by their run
    restricted_datasets: set[tuple[int, str]] = field(default_factory=set)
    events: list[Any] = field(default_factory=list)
    creation_times: set[datetime] = field(default_factory=set)


def read_revocations() -> Revocations:
    projects = Project.objects.filter(deleted=False).values_list("pk", "created_at", "retention_days")
    users = User.objects.values_list("pk", "date_joined", "is_active", "password", "last_login")
    roles = Membership.objects.values_list("project_id", "user_id", "role")
    expired = Output.objects.filter(erased=True, case__erased=False)
    erased_runs = Run.with_hidden.filter(pk__in=expired.values("run")).exclude(outputs__erased=False)
    events = AuditEvent.objects.filter(action__in=REVOCATION_ACTIONS).order_by("pk")
    return Revocations(
        retention_days={(pk, created_at): days for pk, created_at, days in projects},
        users={row[:2]: row[2:] for row in users},
        roles={(project, user): role for project, user, role in roles},
        revoked_tokens=dict(Token.objects.exclude(revoked_at=None).values_list("digest", "revoked_at")),
        open_invitations=set(Invitation.objects.values_list("digest", flat=True)),
        erased_cases={
            *Case.objects.filter(erased=True).values_list("pk", "created_at"),
            *ErasedCase.objects.values_list("case_id", "case_created_at"),
        },
        erased_runs=set(erased_runs.values_list("pk", "created_at")),
        erased_outputs=set(expired.exclude(run__in=erased_runs).values_list("pk", "run__created_at")),
        restricted_datasets=set(Dataset.objects.filter(privacy=Privacy.RESTRICTED).values_list("project_id", "name")),
        events=list(events.values("project_id", "user_id", "token_name", "action", "subject", "at")),
        creation_times=_get_creation_times(Project.objects.all()),
    )


def _get_creation_times(projects: QuerySet[Project]) -> set[datetime]:
    """Return the times of the cases and audit events of `projects`. Each token and member has an audit event."""
    cases = Case.objects.filter(dataset__project__in=projects).values_list("created_at", flat=True)
    return {*cases.distinct(), *AuditEvent.objects.filter(project__in=projects).values_list("at", flat=True)}


def apply_revocations(revocations: Revocations) -> set[str]:
    """Apply `revocations` to the default database. Return the slugs of projects that they do not fully cover."""
    for token in Token.objects.filter(revoked_at=None):
        if revoked_at := revocations.revoked_tokens.get(token.digest):
            token.revoked_at = revoked_at
            token.save()
    SignInLink.objects.all().delete()  # each may have been used
    user_ids = _apply_to_users(revocations)
    unknown_projects = set()
    for project in Project.objects.filter(deleted=False):
        is_known = (project.pk, project.created_at) in revocations.retention_days
        # The replaced database may itself have come from an older backup.
        if not (is_known and _get_creation_times(Project.objects.filter(pk=project.pk)) <= revocations.creation_times):
            unknown_projects.add(project.slug)
        if is_known:
            _apply_to_project(project, user_ids, revocations)
    for ids in iter_chunks(_find_matching_ids(Case.objects.filter(erased=False), revocations.erased_cases)):
        _erase_with_copies(Case.objects.filter(pk__in=ids))
    for run in Run.with_hidden.filter(pk__in=_find_matching_ids(Run.with_hidden.all(), revocations.erased_runs)):
        if scrub_runs(run.project, Run.with_hidden.filter(pk=run.pk)):
            erase_stored_responses(run.project)
    if revocations.retention_days:
        apply_retention()  # also blanks the cases marked above
    return unknown_projects


def _erase_with_copies(cases: QuerySet[Case]) -> None:
    """The backup may hold copies in runs and datasets that were deleted since, and so have no erasure record."""
    for project in Project.objects.filter(pk__in=cases.values("dataset__project")):
        matches = find_matches(project, cases.filter(dataset__project=project))
        Case.objects.filter(pk__in=matches.case_ids).update(erased=True)
        scrub_outputs(project, matches.output_ids)
    cases.update(erased=True)


def _find_matching_ids(rows: QuerySet[Any], identities: set[RowIdentity]) -> list[int]:
    return [pk for pk, created_at in rows.values_list("pk", "created_at") if (pk, created_at) in identities]


def _apply_to_users(revocations: Revocations) -> set[int]:
    """Apply deactivations and password changes. Return the ids of users that exist in both databases."""
    known_user_ids = set()
    for user in User.objects.all():
        if state := revocations.users.get((user.pk, user.date_joined)):
            is_active, password, last_login = state
            user.is_active &= is_active
            # If the backup has the later sign-in, it also has the newer password.
            if user.last_login is None or (last_login and last_login >= user.last_login):
                user.password, user.last_login = password, last_login
            user.save()
            known_user_ids.add(user.pk)
    return known_user_ids


def _apply_to_project(project: Project, user_ids: set[int], revocations: Revocations) -> None:
    later_events = _copy_later_events(project, user_ids, revocations)
    # The subject of these events starts with the member's name.
    names = {event.subject.split()[0] for event in later_events if event.action in MEMBER_ACTIONS}
    for member in project.memberships.filter(user__username__in=names):
        if role := revocations.roles.get((project.pk, member.user_id)):
            member.role = role
            member.save()
        else:
            member.delete()
    if any(event.action == "retention.set" for event in later_events):
        project.retention_days = revocations.retention_days[project.pk, project.created_at]
        project.save()
    if hashes := [
        line_hash for event in later_events if event.action == "lines.erased" for line_hash in event.subject.split()
    ]:
        erase_lines_by_hash(project, hashes)
    for ids in iter_chunks(pk for pk, _ in revocations.erased_outputs):
        outputs = Output.objects.filter(pk__in=ids, run__project=project).values_list("pk", "run__created_at")
        scrub_outputs(project, [identity[0] for identity in outputs if identity in revocations.erased_outputs])
    project.invitations.exclude(digest__in=revocations.open_invitations).delete()
    restricted = [name for project_id, name in revocations.restricted_datasets if project_id == project.pk]
    project.datasets.filter(name__in=restricted).update(privacy=Privacy.RESTRICTED)


def _copy_later_events(project: Project, user_ids: set[int], revocations: Revocations) -> list[AuditEvent]:
    """Insert and return the audit events that the backup lacks. Owners and the next restore read them."""
    logged = set(project.audit_events.values_list("action", "at"))
    later_events = []
    for fields in revocations.events:
        if fields["project_id"] == project.pk and (fields["action"], fields["at"]) not in logged:
            user_id = fields["user_id"] if fields["user_id"] in user_ids else None
            event = AuditEvent.objects.create(**fields | {"user_id": user_id})
            AuditEvent.objects.filter(pk=event.pk).update(at=fields["at"])
            later_events.append(event)
    return later_events
