"""Users, projects and their request records. Credentials are stored only as hashes."""

from decimal import Decimal

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """Users are deactivated, never deleted, because their labels are evidence."""


class Project(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    daily_budget_usd = models.DecimalField(max_digits=12, decimal_places=2, default=Decimal(50))
    daily_unpriced_calls = models.PositiveIntegerField(default=20_000)
    retention_days = models.PositiveIntegerField(null=True, blank=True)
    deleted = models.BooleanField(default=False)  # inaccessible, with dependent rows still to purge

    def lock(self) -> Project:
        """Lock this row until the transaction ends. Inserts of rows that reference it are not blocked."""
        return Project.objects.select_for_update(no_key=True).get(pk=self.pk)


class Role(models.TextChoices):
    OWNER = "owner"
    EDITOR = "editor"
    RATER = "rater"
    VIEWER = "viewer"
    CI = "ci", "CI"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role_in_a_project")]


class AuditEvent(models.Model):
    """`project` is null for a project's deletion, and `user` is null for erasure by retention."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="audit_events")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    token_name = models.CharField(max_length=200, blank=True)
    action = models.CharField(max_length=50)
    subject = models.TextField()
    at = models.DateTimeField(auto_now_add=True)


class IdempotencyRecord(models.Model):
    """The response to a request with an idempotency key, stored for one day for replay."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    key = models.CharField(max_length=64, unique=True)  # a hash of the caller and the client's key
    fingerprint = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField()
    headers = models.JSONField()
    body = models.BinaryField(null=True)  # null if the response may contain a secret
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)


class Token(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="tokens")
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    parent_token = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    name = models.CharField(max_length=200)
    role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    landing = models.CharField(max_length=200, blank=True)


class Invitation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    parent_token = models.ForeignKey(Token, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=200, blank=True)  # the intended recipient, for display only
    role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class PasswordAttempt(models.Model):
    """A failed or in-progress password check."""

    account = models.CharField(max_length=64)  # an HMAC, because users sometimes enter a password as the name
    address = models.CharField(max_length=64)
    at = models.DateTimeField(auto_now_add=True, db_index=True)
