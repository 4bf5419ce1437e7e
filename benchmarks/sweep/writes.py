"""Every endpoint that writes. A page's form calls the same function as its endpoint."""

import time
from typing import Any

from benchmarks.sweep.project import POLICY, ProjectProfile, SimulatedRun
from benchmarks.sweep.visitor import API, TimedClient
from cases.models import Item
from judging.models import Judge, Judgment
from model_calls.models import JobState
from projects.models import Project, User
from testkit import workload

Ids = dict[str, Any]
CRITERION = {"criterion": "quality-0"}


def time_creations(owner: TimedClient, profile: ProjectProfile) -> Ids:
    """Create one object of each kind. Return the most expensive value for each URL parameter."""
    project = Project.objects.get(slug="default")
    item = Item.objects.get(run__project=project, run__name="latest", key="c0")
    judge, rubric = Judge.objects.get(project=project, name="offline"), project.rubrics.get(name="quality")
    ids = {"project": project.slug, "number": 1, "what": "scores", "suffix": "csv"}
    ids |= {"run_id": item.run_id, "item_id": item.pk, "output_id": item.output_id, "case_id": item.case_id}
    ids |= {"dataset_id": item.case.dataset_id, "judge_id": judge.pk, "version_id": judge.current_id}
    ids |= {"baseline_id": project.runs.get(name="baseline").pk}
    ids |= {"rubric_id": rubric.pk, "rubric_version_id": rubric.current_id}
    ids |= {"criterion_id": project.criteria.filter(key="quality-0").get().pk}
    ids |= {"judgment_id": Judgment.objects.filter(item=item).latest("pk").pk}
    for name, path in (("judge_run_id", "judge-runs/"), ("generation_id", "generations/"), ("review_id", "reviews/")):
        ids[name] = owner.get_first_row(path)["id"]
    for step in (_write_team, _write_data, _write_labels, _write_results, _start_model_calls):
        step(owner, profile, ids)
        _wait_for_jobs()
    return ids


def time_deletions(owner: TimedClient, ids: Ids) -> None:
    for kind in ("member", "invitation", "token"):
        owner.call("DELETE", f"{kind}s/{ids[f'{kind}_id']}/")
    owner.call("DELETE", f"judges/{ids['spare_judge_id']}/")
    owner.call("DELETE", f"rubrics/{ids['spare_rubric_id']}/?confirm=spare")
    owner.call("DELETE", f"queues/{ids['spare_queue_id']}/")
    owner.call("DELETE", f"datasets/{ids['spare_dataset_id']}/?confirm=spare")
    owner.post(f"agreement/judges/{ids['version_id']}/reveal-audit/", criterion_id=ids["criterion_id"], confirm=True)
    owner.post("erasures/", dataset_id=ids["dataset_id"], case="c7", confirm="c7")
    owner.call("PUT", "retention/", days=30, confirm="default")
    owner.call("DELETE", f"runs/{ids['run_id']}/?confirm=latest")
    owner.call("DELETE", "?confirm=default")


def _write_team(owner: TimedClient, profile: ProjectProfile, ids: Ids) -> None:
    owner.call("PATCH", "", daily_unpriced_calls=1_000_000)
    user = User.objects.create_user("colleague")
    ids["member_id"] = Project.objects.get(slug="default").memberships.create(user=user, role="viewer").pk
    owner.call("PATCH", f"members/{ids['member_id']}/", role="rater")
    ids["invitation_id"] = owner.post("invitations/", role="viewer")["id"]
    ids["token_id"] = owner.post("tokens/", name="nightly")["id"]
    owner.post("/api/v1/projects/", name="Another")


def _write_data(owner: TimedClient, profile: ProjectProfile, ids: Ids) -> None:
    scored, dataset = SimulatedRun(profile, seed=-1), f"datasets/{ids['dataset_id']}/"
    ids["posted_id"] = owner.post("runs/", name="posted", dataset="cases", outputs=scored.build_outputs())["id"]
    owner.post(
        "imports/", kind="judgments", run="posted", rubric=profile.rubric, file=list(scored.generate_judgments(1))
    )
    owner.call("PATCH", f"runs/{ids['run_id']}/", experiment_outcome="It shipped.")
    ids["spare_dataset_id"] = owner.post("datasets/", name="spare")["id"]
    owner.call("PATCH", dataset, privacy="internal")
    owner.post(f"outputs/{ids['output_id']}/keep/")
    version = owner.post(f"{dataset}versions/", cases=[workload.build_cases(2)[1] | {"category": "late"}])
    owner.call("PATCH", f"{dataset}versions/{version['number']}/", review="approved")
    owner.post(f"{dataset}holdout/")
    reworded = [criterion | {"question": "Is it good?"} for criterion in profile.rubric["criteria"][:1]]
    owner.post("rubrics/impact/", rubric={"name": "quality", "criteria": reworded})
    spare = {"name": "spare", "criteria": [reworded[0] | {"id": "spare"}]}
    ids["spare_rubric_id"] = owner.post("rubrics/", rubric=spare)["id"]
    ids["prompt_id"] = owner.post("prompts/", name="plain", steps=[{"name": "write", "template": "{{input}}"}])["id"]


def _write_labels(owner: TimedClient, profile: ProjectProfile, ids: Ids) -> None:
    ids["queue_id"] = owner.post("queues/", runs=["posted"], rubric="quality", size=50)["id"]
    queue = f"queues/{ids['queue_id']}/"
    labelled, skipped = owner.post(f"{queue}next/", count=2)["assignments"]
    scores = dict.fromkeys(profile.keys, 3)
    owner.post(f"assignments/{labelled['id']}/labels/", rubric_version_id=ids["rubric_version_id"], scores=scores)
    owner.post(f"assignments/{skipped['id']}/skip/", reason="Unclear.")
    unsettled = owner.get_first_row(f"{queue}skipped/")
    owner.post(f"{queue}skipped/", item_id=unsettled["item_id"], criterion_id=unsettled["criterion_id"], level=3)
    ids["assignment_id"] = labelled["id"]
    owner.call("PATCH", queue, closed=False)
    ids["spare_queue_id"] = owner.post("queues/", runs=["posted"], rubric="quality", size=5)["id"]
    disputed = owner.get_first_row("disputes/")
    ids["item_id"], ids["criterion_id"] = disputed["item_id"], disputed["criterion_id"]
    owner.post(f"items/{ids['item_id']}/rulings/{ids['criterion_id']}/", level=3)


def _write_results(owner: TimedClient, profile: ProjectProfile, ids: Ids) -> None:
    judge, run = f"agreement/judges/{ids['version_id']}/", f"runs/{ids['run_id']}/"
    gate = {"run": "latest", "baseline": "baseline", "policy": POLICY}
    owner.post("gates/plan/", **gate)
    ids["gate_id"] = owner.post("gates/", **gate)["id"]
    ids["frozen_id"] = owner.post(f"{judge}freeze/")["id"]
    owner.post(f"{judge}label-more/", count=5)
    ids["map_id"] = owner.post("score-maps/", judges=["judge-0", "judge-1"], **CRITERION)["id"]
    ids["escalation_id"] = owner.post(f"{run}escalations/", target=0.9, **CRITERION)["id"]
    owner.send("POST", f"{API}escalations/{ids['escalation_id']}/queue/")
    plan = owner.post(f"runs/{ids['posted_id']}/plans/", labels=80, **CRITERION)
    while held := owner.post(f"queues/{plan['rounds'][0]['queue_id']}/next/")["assignments"]:
        scores = dict.fromkeys(profile.keys, 1 + held[0]["id"] % 5)
        owner.post(f"assignments/{held[0]['id']}/labels/", rubric_version_id=ids["rubric_version_id"], scores=scores)
    owner.post(f"plans/{plan['id']}/rounds/")
    ids["plan_id"] = plan["id"]


def _start_model_calls(owner: TimedClient, profile: ProjectProfile, ids: Ids) -> None:
    judge = f"agreement/judges/{ids['version_id']}/"
    spare = owner.post("judges/", judge={"name": "spare", "model": "demo", "rubric": "spare"})
    ids["spare_judge_id"] = spare["judge_id"]
    owner.post(f"judge-versions/{ids['version_id']}/use/")
    owner.call("PUT", f"{judge}drift/", every_days=7)
    scale = {"id": "fit", "question": "Fit?", "score_0": "no", "score_1": "half", "score_2": "yes"}
    fixture = {"id": "one", "request": "Reply.", "criteria": [scale]}
    suite = {"name": "suite", "base": "Be brief.", "head": "Be kind.", "cases": [fixture]}
    for path, body in {
        f"{judge}probes/": {"kind": "padding"},
        f"{judge}drift/": {},
        "reviews/": {"model": "demo", "base": "a", "head": "b", "suites": [suite]},
        "proposals/": {"judge": "offline", "examples": 2, **CRITERION},
    }.items():
        last = owner.post(path, **body)
        _wait_for_jobs()
    ids["proposal_id"] = last["id"]
    owner.post(f"proposals/{last['id']}/decision/", accept=False)

    # A provider with no key, so that the work stays pending however small the run is.
    waiting = {"name": "waiting", "model": "anthropic:claude-haiku-5-5", "rubric": "quality"}
    owner.post("judges/", judge=waiting)
    owner.post("judge-runs/estimate/", run="posted", judge="waiting")
    judging = owner.post("judge-runs/", run="posted", judge="waiting")
    for action in ("cancel", "resume", "cancel"):
        owner.post(f"judge-runs/{judging['id']}/{action}/")
    generation = {"model": waiting["model"], "dataset": "cases", "variants": [{"id": "v", "prompt": "{{input}}"}]}
    owner.post("generations/estimate/", **generation)
    ids["job_id"] = owner.post("generations/", **generation)["job"]["id"]
    for action in ("cancel", "resume", "cancel"):
        owner.post(f"jobs/{ids['job_id']}/{action}/")


def _wait_for_jobs() -> None:
    """Block until no job is running, so that the worker does not affect timings."""
    while Project.objects.filter(jobs__state=JobState.RUNNING).exists():
        time.sleep(0.2)
