"""A project with one of everything, made through the API. Every piece of text in it carries a marker."""

import json
from contextlib import contextmanager

from django.db import transaction

from calibration.drift.services import run_drift_monitors
from cases.models import Item
from cases.splits import is_audit_case
from judging.models import Judgment
from model_calls.jobs.execution import run_job_to_completion
from model_calls.models import JobState
from projects.access import get_access
from projects.models import User
from prompts.generation.finalization import finish_generation
from tests.support.members import make_api_client

LEVELS = ["fail", "pass"]
KEYS = [f"c{n}" for n in range(100) if not is_audit_case(f"c{n}")][:20]
KEYS += [f"c{n}" for n in range(100) if is_audit_case(f"c{n}")][:10]
RUBRIC = {
    "name": "quality",
    "criteria": [
        {"id": "clear", "question": "Is it clear?", "scale": "binary", "levels": [{"value": v} for v in LEVELS]}
    ],
}


@contextmanager
def rollback_on_exit():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class SeededProject:
    """`ids` has a value for each name that an address takes."""

    def __init__(self, access):
        self.access, self.project = access, access.project
        self.api = make_api_client(access)
        self.ids = {"project": self.project.slug, "number": 1, "what": "outputs", "suffix": "csv"}
        for build in (
            self._create_team,
            self._create_runs,
            self._create_judges,
            self._create_labels,
            self._create_results,
            self._create_prompts,
        ):
            build()

    def get_marker(self, key=""):
        """The start of the markers in the text about one case, or about any."""
        return f"zq{self.project.slug}zq{key and f'{key}zq'}"

    def post(self, path, **body):
        response = self.api.post(f"/api/v1/projects/{self.project.slug}/{path}", body)
        assert response.status_code < 300, (path, response.content)
        self._finish_jobs()
        return json.loads(response.content or "null")

    def _finish_jobs(self):
        for job in self.project.jobs.filter(state=JobState.RUNNING):
            run_job_to_completion(job)

    def build_cases(self):
        return [
            {
                "id": key,
                "input": f"Announce {self.get_marker(key)}input.",
                "reference": f"{self.get_marker(key)}reference",
                "constraints": {"required_phrases": [f"{self.get_marker(key)}phrase"]},
                "assertions": [
                    {"type": "contains", "value": f"{self.get_marker(key)}assertion"},
                    {"type": "judge", "value": f"Does it name {self.get_marker(key)}question?"},
                ],
            }
            for key in KEYS
        ]

    def push_run(self, name):
        outputs = [
            {"case_id": key, "title": f"{self.get_marker(key)}title", "body": f"{self.get_marker(key)}{name} {'!' * n}"}
            for n, key in enumerate(KEYS)
        ]
        return self.post("runs/", name=name, dataset="tasks", cases=self.build_cases(), outputs=outputs)

    def _create_team(self):
        user = User.objects.create_user(f"rater-of-{self.project.slug}")
        self.ids["member_id"] = self.project.memberships.create(user=user, role="rater").pk
        self.rater = get_access(self.project.slug, user)
        self.ids["invitation_id"] = self.post("invitations/", role="viewer")["id"]
        self.ids["token_id"] = self.post("tokens/", name="nightly")["id"]

    def _create_runs(self):
        self.ids["run_id"] = self.push_run("first")["id"]
        item = Item.objects.get(run_id=self.ids["run_id"], key=KEYS[0])
        self.ids |= {"item_id": item.pk, "output_id": item.output_id, "case_id": item.case_id}
        self.ids["dataset_id"] = item.case.dataset_id
        self.post(f"outputs/{item.output_id}/keep/")
        self.ids["rubric_id"] = self.post("rubrics/", rubric=RUBRIC)["id"]
        self.ids["rubric_version_id"] = self.project.rubrics.get().current_id
        self.ids["criterion_id"] = self.project.criteria.get().pk

    def _create_judges(self):
        output = Item.objects.get(pk=self.ids["item_id"]).output.text
        pasted = {"criterion": "clear", "level": "pass", "output": output}
        judge = {"name": "offline", "model": "demo", "rubric": "quality", "examples": [pasted]}
        version = self.post("judges/", judge=judge)
        judging = self.post("judge-runs/", run="first", judge="offline")
        self.ids |= {"version_id": version["id"], "judge_id": version["judge_id"]}
        self.ids |= {"judge_run_id": judging["id"], "job_id": judging["job_ids"][0]}
        self.ids["judgment_id"] = Judgment.objects.get(item=self.ids["item_id"]).pk
        rows = [
            {"output_id": key, "criterion": "clear", "judge": "imported"}
            | ({"score": "pass", "reason": f"{self.get_marker(key)}reason"} if n else {"error": self.get_marker(key)})
            for n, key in enumerate(KEYS)
        ]
        self.post("imports/", kind="judgments", run="first", rubric_name="quality", file=rows)

    def _create_labels(self):
        rows = [
            {"output_id": key, "criterion": "clear", "rater": rater}
            | {"score": LEVELS[n % step > 0], "note": f"{self.get_marker(key)}note"}
            for n, key in enumerate(KEYS)
            for rater, step in (("script-a", 2), ("script-b", 2 if n else 3))
        ]
        self.post("imports/", kind="labels", run="first", rubric_name="quality", sample="random", file=rows)
        ruling = f"items/{self.ids['item_id']}/rulings/{self.ids['criterion_id']}/"
        self.post(ruling, level="fail", note=f"{self.get_marker(KEYS[0])}ruling")
        self.ids["baseline_id"] = self.push_run("second")["id"]
        self.ids["queue_id"] = self.post("queues/", runs=["second"], rubric="quality", size=len(KEYS))["id"]
        skipped, held = self.post(f"queues/{self.ids['queue_id']}/next/", count=2)["assignments"]
        key = Item.objects.get(queue_items__assignments=skipped["id"]).key
        self.post(
            f"assignments/{skipped['id']}/skip/",
            reason=f"{self.get_marker(key)}skip",
            note=f"{self.get_marker(key)}skip note",
        )
        self.ids["assignment_id"] = held["id"]

    def _create_results(self):
        judge, run = f"agreement/judges/{self.ids['version_id']}", f"runs/{self.ids['run_id']}"
        policy = {"hard": {"min_pass_rate": 0.5, "max_regressions": 0}}
        self.ids["gate_id"] = self.post("gates/", run="second", baseline="first", policy=policy)["id"]
        self.ids["frozen_id"] = self.post(f"{judge}/freeze/")["id"]
        self.post(f"{judge}/probes/", kind="padding")
        self.post(f"{judge}/drift/")
        run_drift_monitors()
        self.ids["map_id"] = self.post("score-maps/", judges=["offline"])["id"]
        self.ids["escalation_id"] = self.post(f"{run}/escalations/")["id"]
        self.ids["proposal_id"] = self.post("proposals/", judge="offline")["id"]
        self.post("judge-runs/", run="second", version_id=self.ids["version_id"])
        self.ids["plan_id"] = self.post(f"runs/{self.ids['baseline_id']}/plans/", labels=20)["id"]

    def _create_prompts(self):
        steps = [{"name": "draft", "template": "Draft: {{input}}"}, {"name": "final", "template": "{{steps.draft}}"}]
        chain = {"model": "demo", "cases": self.build_cases()[:2], "variants": [{"id": "chain", "steps": steps}]}
        self.ids["generation_id"] = self.post("generations/", name="generated", **chain)["id"]
        # Its steps, the answering and the storing, each wait for a commit, which a test may never make.
        finish_generation(self.ids["generation_id"])
        self._finish_jobs()
        finish_generation(self.ids["generation_id"])
        self.ids["prompt_id"] = self.project.prompt_versions.get().pk
        scale = {"id": "fit", "question": "Fit?", "score_0": "no", "score_1": "half", "score_2": "yes"}
        fixture = {"id": "one", "request": f"{self.get_marker()}review", "criteria": [scale]}
        suite = {"name": "suite", "base": "Be brief.", "head": "Be kind.", "cases": [fixture]}
        self.ids["review_id"] = self.post("reviews/", model="demo", base="a", head="b", suites=[suite])["id"]
