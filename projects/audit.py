from projects.access import Access
from projects.models import AuditEvent


def record_audit_event(access: Access, action: str, subject: str) -> None:
    """Record `action`, such as `run.deleted`. `subject` must be a name, never case or output text."""
    token_name = access.token.name if access.token else ""
    AuditEvent.objects.create(
        project=access.project, user=access.user, token_name=token_name, action=action, subject=subject
    )
