from django.db import transaction
from django.db.models import Max

from model_calls.templating import PromptSpec
from projects.access import Access
from prompts.models import PromptVersion


@transaction.atomic
def store_prompt(access: Access, spec: PromptSpec) -> PromptVersion:
    """Return the version with the name and digest of `spec`, creating it if there is none."""
    project = access.project.lock()
    versions = project.prompt_versions.filter(name=spec.name)
    return versions.filter(digest=spec.digest).first() or versions.create(
        project=project,
        name=spec.name,
        number=versions.aggregate(last=Max("number", default=0))["last"] + 1,
        digest=spec.digest,
        content=spec.model_dump(mode="json", exclude={"name"}),
        created_by=access.user,
    )


def list_latest_prompts(access: Access, limit: int = 100) -> list[PromptVersion]:
    """Return the latest version of each prompt, newest first."""
    versions = access.project.prompt_versions
    newest = versions.values("name").annotate(last=Max("id")).values("last")
    return list(versions.filter(pk__in=newest).order_by("-id")[:limit])
