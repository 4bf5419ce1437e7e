"""Template context for the project navigation in `base.html`."""

from typing import Any

from django.http import HttpRequest

from projects.access import Access, Permission

# (URL name, title, required permission), in workflow order.
NAVIGATION_SECTIONS = [
    ("home", "Home", Permission.VIEW),
    ("runs", "Runs", Permission.VIEW),
    ("rubrics", "Rubrics", Permission.VIEW),
    ("judges", "Judges", Permission.VIEW),
    ("queues", "Labelling", Permission.VIEW),
    ("agreement", "Agreement", Permission.VIEW),
    ("gates", "Gates", Permission.VIEW),
    ("datasets", "Datasets", Permission.VIEW),
    ("prompts", "Prompts", Permission.VIEW),
    ("upload", "Upload", Permission.EDIT),
    ("settings", "Settings", Permission.MANAGE),
]
SETTINGS_TABS = [
    ("settings", "General"),
    ("members", "Members"),
    ("tokens", "Tokens"),
    ("privacy", "Privacy"),
    ("audit", "Audit log"),
]


def build_project_context(request: HttpRequest) -> dict[str, Any]:
    access: Access | None = getattr(request, "access", None)
    if access is None:
        return {}
    return {
        "access": access,
        "project": access.project,
        "can": {permission.value: True for permission in access.permissions},
        # The path segment after the slug names the section: `runs` in /p/SLUG/runs/7/.
        "section": request.path.split("/")[3] or "home" if request.path.startswith("/p/") else "",
        "settings_tabs": SETTINGS_TABS,
        "sections": [
            (name, title) for name, title, permission in NAVIGATION_SECTIONS if access.has_permission(permission)
        ],
    }
