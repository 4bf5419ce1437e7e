"""Rubrics, queues and raters for the labelling tests."""

from datetime import timedelta

from django.utils import timezone

from labeling.models import Assignment, Label
from labeling.queues.sampling import QueueRequest, sample_queue
from rubrics.services import store_rubric
from rubrics.starters import load_starter_rubrics
from tests.support.members import make_api_client

API = "/api/v1/projects/default"
QUALITY = "notification-quality"
CRITERIA = ["clarity", "tone", "relevance", "persuasion"]


def make_queue(access, run, rubric=QUALITY, **options):
    if not access.project.rubrics.filter(name=rubric).exists():
        store_rubric(access.project, load_starter_rubrics()[rubric])
    return sample_queue(
        access, QueueRequest(**{"runs": [run.name], "rubric": rubric, "size": 1000, "seed": 1} | options)
    )


def build_pair_rows(count):
    return [
        {"case_id": f"c{n}", "input": "Choose.", "output_a": f"good {n}", "output_b": f"poor {n}"} for n in range(count)
    ]


def reword_criterion(spec, key="tone"):
    content = spec.model_dump(mode="json")
    next(criterion for criterion in content["criteria"] if criterion["id"] == key)["question"] = "Is it kind?"
    return type(spec).parse(content)


def expire_leases():
    Assignment.objects.update(expires_at=timezone.now() - timedelta(seconds=1))


def get_stored_scores(**filters):
    return list(Label.objects.filter(**filters).order_by("pk").values_list("score", flat=True))


class RaterClient:
    """An API client for one rater and one queue."""

    def __init__(self, access, queue):
        self.access, self.queue, self.api = access, queue, make_api_client(access)

    def lease_batch(self, **body):
        response = self.api.post(f"{API}/queues/{self.queue.pk}/next/", body)
        assert response.status_code == 200, response.content
        return response.json()

    def lease_next(self):
        return next(iter(self.lease_batch()["assignments"]), None)

    def submit_labels(self, assignment, scores=4, **body):
        if not isinstance(scores, dict):
            scores = {criterion.key: scores for criterion in self.queue.criteria}
        body = {"rubric_version_id": self.queue.rubric_version_id, "scores": scores} | body
        return self.api.post(f"{API}/assignments/{assignment['id']}/labels/", body)

    def skip_assignment(self, assignment, reason="Unsure"):
        return self.api.post(f"{API}/assignments/{assignment['id']}/skip/", {"reason": reason})

    def label_all(self, scores=lambda text: 4, **body):
        """Label every remaining item, and return the output texts in lease order."""
        texts = []
        while assignment := self.lease_next():
            texts.append(assignment["content"]["outputs"][0]["text"])
            response = self.submit_labels(assignment, scores(texts[-1]), **body)
            assert response.status_code == 200, response.content
        return texts
