"""The judgment page and endpoints keep the viewer's own labels blind."""

import pytest

from cases.models import JudgeScoreExposure
from judging.models import Judgment
from tests.judging.support import make_judge, run_judging
from tests.labeling.support import RaterClient, make_queue

API = "/api/v1/projects/default/judgments/"


@pytest.fixture
def queue(standin, access, project, make_run):
    standin.answer = lambda request: {"correct": {"reason": "Telltale.", "level": "pass"}}
    run = make_run(outputs=2)
    run_judging(make_judge(project), run)
    return make_queue(access, run)


def get_urls():
    pk = Judgment.objects.first().pk
    return API, f"{API}{pk}/", f"/p/default/judges/judgments/{pk}/"


def test_judgments_are_hidden_until_the_viewer_labels_the_item(api, web, access, queue):
    listing, detail, page = get_urls()
    for judgment in (*api.get(listing).json()["results"], api.get(detail).json()):
        assert (judgment["hidden"], judgment["score"], judgment["level"]) == (True, None, None)
        assert "Telltale" not in str(judgment)
    html = web.get(page).content.decode()
    assert ("?reveal=true" in html, "Telltale" in html, JudgeScoreExposure.objects.count()) == (True, False, 0)

    RaterClient(access, queue).label_all(lambda text: 2)
    assert [judgment["score"] for judgment in api.get(listing).json()["results"]] == [1, 1]


def test_reveal_shows_the_score_and_records_an_exposure(api, web, queue):
    listing, detail, page = get_urls()
    assert b"Telltale" in web.get(f"{page}?reveal=true").content
    assert "Telltale" in api.get(f"{detail}?reveal=true").json()["call"]["reply"]
    assert JudgeScoreExposure.objects.count() == 1
    assert [judgment["level"] for judgment in api.get(f"{listing}?reveal=true").json()["results"]] == ["pass"] * 2
    assert JudgeScoreExposure.objects.count() == 2
