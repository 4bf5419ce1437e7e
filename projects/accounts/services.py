"""Create and deactivate users, and verify and set their passwords.

Password attempts are throttled in the database, so all servers share the counts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.contrib.auth import authenticate
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from evalcore.errors import ConflictError, InputError, NotFoundError, Problem
from evalweb.middleware import ThrottledError
from projects.models import AuditEvent, PasswordAttempt, SignInLink, User

ATTEMPT_WINDOW = timedelta(minutes=15)
# The lowest limit is per account and IP address, so that a third party cannot easily lock a user out.
ATTEMPT_LIMITS = {"account_and_ip": 5, "per_account": 50, "per_ip": 50}


def _find_user_by_name(username: str) -> User | None:
    """Match `username` case-insensitively, because phone keyboards capitalise it."""
    return User.objects.filter(username__iexact=User.normalize_username(username.strip())).first()


def get_user(username: str) -> User:
    user = _find_user_by_name(username)
    if user is None:
        raise NotFoundError(f"There is no user named {username!r}. `evalsite user list` shows them all.")
    return user


def check_password(username: str, password: str, ip_address: str) -> User:
    existing_user = _find_user_by_name(username)
    name = existing_user.username if existing_user else username
    with throttle_password_attempt(name, ip_address):
        user = authenticate(username=name, password=password)
        if user is None:
            raise InputError("That name and password do not match.")
    return user


def _validate_and_set_password(user: User, password: str) -> User:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InputError([Problem(message) for message in error.messages]) from None
    user.set_password(password)
    return user


def build_user(username: str, password: str) -> User:
    """Return a validated, unsaved user. Password hashing is slow, so it precedes the storing transaction."""
    user = User(username=User.normalize_username(username.strip()))
    try:
        User._meta.get_field("username").clean(user.username, user)
    except ValidationError:
        raise InputError("A username must be 1 to 150 letters, digits and . @ + - _ with no spaces.") from None
    if _find_user_by_name(user.username):
        raise ConflictError(f"The name {user.username!r} is taken. If it is yours, sign in instead.")
    return _validate_and_set_password(user, password)


def set_password(user: User, password: str) -> None:
    """Set `password`, which also invalidates the user's sessions and unused sign-in links."""
    _validate_and_set_password(user, password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        SignInLink.objects.filter(user=user).delete()
        PasswordAttempt.objects.filter(account=_hash_username(user.username)).delete()


@transaction.atomic
def set_active(user: User, active: bool, actor: User) -> None:
    """Set `user.is_active`. Deactivation disables sign-in and tokens, and keeps the user's labels."""
    if user.is_superuser and not active:
        raise InputError(f"Local commands act as {user.username!r}, so that user cannot be deactivated.")
    user.is_active = active
    user.save(update_fields=["is_active"])
    action = "member.activated" if active else "member.deactivated"
    AuditEvent.objects.bulk_create(
        AuditEvent(project_id=membership.project_id, user=actor, action=action, subject=user.username)
        for membership in user.memberships.all()
    )


def _hash_username(username: str) -> str:
    return salted_hmac("password attempts", username.casefold(), algorithm="sha256").hexdigest()


@contextmanager
def throttle_password_attempt(username: str, ip_address: str) -> Iterator[None]:
    """Wrap one password check. It counts as a failed attempt unless the block exits without an exception."""
    account = _hash_username(username)
    # Insert before counting, so that concurrent attempts count each other.
    attempt = PasswordAttempt.objects.create(account=account, address=ip_address[:64])
    same_account, same_address = Q(account=account), Q(address=attempt.address)
    counts = PasswordAttempt.objects.filter(at__gt=timezone.now() - ATTEMPT_WINDOW).aggregate(
        account_and_ip=Count("id", filter=same_account & same_address),
        per_account=Count("id", filter=same_account),
        per_ip=Count("id", filter=same_address),
    )
    if any(counts[name] > limit for name, limit in ATTEMPT_LIMITS.items()):
        attempt.delete()
        raise ThrottledError(f"Too many wrong passwords. Try again in {ATTEMPT_WINDOW.seconds // 60} minutes.")
    yield
    PasswordAttempt.objects.filter(same_account, same_address).delete()
