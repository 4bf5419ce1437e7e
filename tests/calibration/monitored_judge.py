"""A judge that is backed by the loopback stand-in, for tests of drift checks and paid probes."""

from calibration.agreement.selectors import compute_stored_verdict
from judging.lifecycle import start_judging
from judging.models import JudgeRun
from judging.spec import JudgeSpec
from judging.versions import store_judge
from model_calls.jobs.execution import run_job_to_completion
from tests.support.scored_dataset import ScoredDataset, draw_true_scores

HUMAN_LABELS = draw_true_scores(60)

MODEL = "claude-sonnet-5-6"


def build_correct_verdict(request):
    return request.build_verdict(request.sections["output"].split()[0])


class MonitoredJudge:
    """A judge that has scored 60 labelled outputs in perfect agreement with the labels."""

    def __init__(self, access, api, **spec):
        self.project, self.api = access.project, api
        self.scored_dataset = ScoredDataset(
            {"r": HUMAN_LABELS}, {}, output=[f"{level} {n}" for n, level in enumerate(HUMAN_LABELS)]
        )
        self.scored_dataset.store_run(access)
        self.version = store_judge(self.project, JudgeSpec(name="j", **spec), self.project.rubrics.get().current)
        self.api_url = f"/api/v1/projects/default/agreement/judges/{self.version.pk}/"
        self.page_url = self.api_url.replace("/api/v1/projects", "/p")
        start_judging(self.version, self.scored_dataset.run)
        self.finish_jobs()

    def finish_jobs(self):
        for judge_run in JudgeRun.objects.filter(job__state="running"):
            run_job_to_completion(judge_run.job)

    def run_drift_check(self):
        assert self.api.post(self.api_url + "drift/").status_code == 202
        self.finish_jobs()
        return self.api.get(self.api_url + "drift/").json()

    def get_verdict(self):
        return compute_stored_verdict(self.project, self.version.pk, self.project.criteria.get().pk)
