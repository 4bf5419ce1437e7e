"""The project home page, with the onboarding steps."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from cases.holdout import pair_with_holdout_uses
from cases.runs.api_views import get_runs
from evalcore.formats.score_sheets.rows import SCORED
from judging.models import Judge, Judgment
from labeling.models import Label
from labeling.selectors import get_assignable_queue_items
from projects.access import Access, Permission
from projects.decorators import require_permission


class StepLink(NamedTuple):
    label: str
    url: str


class OnboardingStep(NamedTuple):
    title: str
    purpose: str
    done: bool
    links: list[StepLink]  # the first is the step's next action


def _build_onboarding_steps(access: Access) -> list[OnboardingStep]:
    project = access.project

    def build_link(
        label: str, url_name: str, *ids: int | None, permission: Permission = Permission.VIEW
    ) -> list[StepLink]:
        return (
            [StepLink(label, reverse(url_name, args=[project.slug, *ids]))] if access.has_permission(permission) else []
        )

    def build_setup_link(label: str, url_name: str, is_done: object) -> list[StepLink]:
        return [] if is_done else build_link(label, url_name, permission=Permission.EDIT)

    has_runs, has_rubric = project.runs.exists(), project.rubrics.exists()
    judges = list(Judge.objects.filter(project=project).values_list("current", flat=True)[:2])
    judged = Judgment.objects.filter(version__judge__project=project, state=SCORED).exists()
    labelled = Label.objects.filter(rater__project=project).exists()
    queued = project.queues.filter(closed=False).exists()
    gated = project.runs.filter(gate_results__isnull=False).exists()
    verdict = ("judge-verdict", judges[0]) if len(judges) == 1 else ("agreement",)
    return [
        OnboardingStep(
            "Outputs",
            "Bring in what your model wrote. Hard checks grade it at once.",
            has_runs,
            build_setup_link("Upload outputs", "upload", has_runs) or build_link("See the runs", "runs"),
        ),
        OnboardingStep(
            "Rubric",
            "Say what good looks like, level by level.",
            has_rubric,
            build_setup_link("Write a rubric", "rubrics", has_rubric) or build_link("See the rubrics", "rubrics"),
        ),
        OnboardingStep(
            "Judge",
            "Have a model score every output against the rubric.",
            judged,
            build_setup_link("Make a judge", "judge-new", judges)
            or build_setup_link("Judge a run", "judge-start", judged)
            or build_link("See the judges", "judges"),
        ),
        OnboardingStep(
            "Labels",
            "Have people score a random sample, blind to the judge.",
            labelled,
            (
                build_setup_link("Label a sample", "queue-new", queued or labelled)
                or build_link("See the queues", "queues")
            )
            + build_link("Invite raters", "members", permission=Permission.MANAGE),
        ),
        # Viewing a verdict is not recorded, so this step is done only once a gate has been applied.
        OnboardingStep(
            "Verdict",
            "See whether the judge agrees with people well enough to be trusted.",
            judged and labelled and gated,
            build_link("Read the verdict", *verdict),
        ),
        OnboardingStep(
            "Gate",
            "Fail a build on a broken rule, or on a drop that a trusted judge saw.",
            gated,
            build_setup_link("Gate a run", "gate-new", gated) or build_link("See the gates", "gates"),
        ),
    ]


@require_permission(Permission.MEMBER)
def home_view(request: HttpRequest, access: Access) -> HttpResponse:
    if not access.has_permission(Permission.VIEW):
        return redirect(f"/label/?project={access.project.slug}")
    steps = _build_onboarding_steps(access)
    context = {
        "steps": steps,
        "next_step": next((step for step in steps if not step.done), None),
        "pending_item_count": get_assignable_queue_items(access.user).filter(queue__project=access.project).count(),
        "runs": pair_with_holdout_uses(get_runs(access).order_by("-id")[:5]),
    }
    return render(request, "dashboard/home.html", context)
