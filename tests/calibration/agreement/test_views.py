import re

import pytest

from cases.models import Case, JudgeScoreExposure, Run
from judging.tuning import record_audit_reveal
from labeling.models import LabelExposure, Queue, Ruling
from tests.labeling.support import RaterClient, make_queue
from tests.support.browser import find_accessibility_violations
from tests.support.members import make_api_client, make_web_client
from tests.support.scored_dataset import PAIRWISE, STARS, ScoredDataset, add_noise, build_score_rows, draw_true_scores

API, PAGES = "/api/v1/projects/default/agreement/", "/p/default/agreement/"
SUBPAGES = ["", "items/", "probes/", "drift/", "label-more/", "report/", "report/?format=markdown"]


@pytest.fixture
def dataset():
    """Of 40 labelled outputs, the judge passes o0 to o3 wrongly, and errs on o4. Another 20 have no label."""
    dataset = ScoredDataset(
        {"rater-1": ["fail"] * 20 + ["pass"] * 20}, {"strict": ["pass"] * 4 + [""] + ["fail"] * 15 + ["pass"] * 40}
    )
    dataset.judgments[0]["reason"] = "It reads <b>well</b>."
    dataset.labels[0]["note"] = "Wrong date."
    return dataset


@pytest.fixture
def version(access, dataset):
    """Its audit split is revealed, so that lists hold every item."""
    version = dataset.store_run(access)
    record_audit_reveal(access.project.criteria.get().pk)
    return version


def list_items(api, version, **query):
    return api.get(f"{API}judges/{version.pk}/items/", query).json()


def test_statistics_match_across_files_api_and_pages(access, api, web):
    human_labels = draw_true_scores(90, STARS)
    raters = {f"rater-{n}": add_noise(human_labels, 0.2, STARS, n + 2) for n in range(3)}
    judges = {"close": add_noise(human_labels, 0.2, STARS), "far": add_noise(human_labels, 0.9, STARS)}
    dataset = ScoredDataset(
        raters, judges, STARS, case_id=[f"c{n // 3}" for n in range(90)], system=["x", "y", "z"] * 30
    )
    version = dataset.store_run(access)
    stored, from_files = (api.get(API).json()["criteria"][0], dataset.compute_agreement().model_dump(mode="json"))
    database_only_keys = {"version", "version_id", "against_leader"}
    for stored_judge, other in zip(stored["judges"], from_files["judges"], strict=True):
        assert {k: v for k, v in stored_judge.items() if k not in database_only_keys} == {
            k: v for k, v in other.items() if k not in database_only_keys
        }
    assert stored["raters"] == from_files["raters"]
    kappa = f"{stored['judges'][0]['weighted_kappa']['value']:.4f}"
    assert kappa in web.get(f"{PAGES}judges/{version.pk}/").text
    overview = web.get(PAGES).text
    assert kappa in overview and "worse beyond chance" in overview


def test_verdict_page_shows_escaped_reasons_and_notes(web, version):
    page = web.get(f"{PAGES}judges/{version.pk}/").text
    assert "39 items, 1 judge error" in page
    assert "It reads &lt;b&gt;well&lt;/b&gt;." in page and "Wrong date." in page


def test_heat_map_cell_links_to_its_items(web, version):
    page = web.get(f"{PAGES}judges/{version.pk}/").text
    url, count = re.search(r'href="([^"]*people=fail&amp;judged=pass)">(\d+)', page).groups()
    items = web.get(url.replace("&amp;", "&")).context["items"]
    assert count == "4" and [item.output_id for item in items] == ["o0", "o1", "o2", "o3"]


def test_item_list_filters_and_paginates(api, version):
    assert [item["judge"] for item in list_items(api, version, show="unscored")["results"]] == ["error"]
    assert list_items(api, version, show="all", by="level", name="pass")["total"] == 20
    first = list_items(api, version, limit=3)
    assert [item["output_id"] for item in api.get(first["next"]).json()["results"]] == ["o3"]
    assert list_items(api, version, people="great")["error"]["problems"][0]["field"] == "people"


def test_item_list_hides_viewers_queued_items_until_revealed(access, api, dataset, version):
    make_queue(access, dataset.run, "quality")
    response = list_items(api, version)
    assert (response["results"], response["held_back"], JudgeScoreExposure.objects.count()) == ([], 4, 0)
    assert len(list_items(api, version, reveal=True, limit=2)["results"]) == 2
    assert JudgeScoreExposure.objects.count() == LabelExposure.objects.count() == 2


def test_item_list_omits_holdout_items_that_verdict_counts(api, version):
    Case.objects.filter(key="c0").update(split="holdout")
    Run.objects.update(holdout_cases=1)
    assert [item["output_id"] for item in list_items(api, version)["results"]] == ["o1", "o2", "o3"]
    assert api.get(API).json()["criteria"][0]["judges"][0]["items"] == 39


def test_label_more_samples_unlabelled_items_and_verdict_counts_them(access, web, api, version):
    url = f"{PAGES}judges/{version.pk}/label-more/"
    assert web.get(url, {"count": 5000}).context["count"] == 20
    assert web.post(url, {"count": 5}).status_code == 302
    queue = Queue.objects.get()
    drawn = queue.draw.items.values_list("item__key", "probability")
    assert all(int(key[1:]) >= 40 and probability == 0.25 for key, probability in drawn) and len(drawn) == 5
    assert web.get(url).context["queued_count"] == 5
    RaterClient(access, queue).label_all(lambda text: "pass")
    criterion = api.get(API).json()["criteria"][0]
    assert (criterion["judges"][0]["items"], criterion["judges"][0]["random_items"]) == (44, 14)
    assert "owner <b>5</b>" in web.get(f"{PAGES}judges/{version.pk}/").text
    assert api.post(f"{API}judges/{version.pk}/label-more/", {"count": 99}).status_code == 201
    assert "labelled or queued" in api.post(f"{API}judges/{version.pk}/label-more/", {}).json()["error"]["message"]


def test_frozen_verdict_is_unchanged_when_labels_change_and_judge_is_deleted(access, api, web, dataset, version):
    frozen = api.post(f"{API}judges/{version.pk}/freeze/", {"min_kappa": 0.3}).json()
    assert (frozen["result"]["verdict"], len(frozen["label_ids"])) == ("trusted", 40)
    assert frozen["version_digest"] == version.digest and frozen["reproduces"]
    dataset.import_rows(access, "labels", build_score_rows(["pass"] * 15, rater="rater-1"))
    assert api.get(API, {"min_kappa": 0.3}).json()["criteria"][0]["judges"][0]["verdict"] != "trusted"
    version.judge.delete()
    assert api.get(f"{API}frozen/{frozen['id']}/").json() == frozen
    assert [record["id"] for record in api.get(f"{API}frozen/").json()["results"]] == [frozen["id"]]
    assert f"{frozen['result']['kappa']['value']:.4f}" in web.get(f"{PAGES}frozen/{frozen['id']}/").text


def test_frozen_verdict_page_reports_mismatch_when_evidence_changes(api, web, project, version):
    url = web.post(f"{PAGES}judges/{version.pk}/freeze/").url
    frozen = project.frozen_verdicts.get()
    frozen.evidence["labels"]["score"]["values"][0] = 1.0
    frozen.save()
    assert "differs" in web.get(url).text


def test_report_download_is_self_contained_and_omits_outputs(access, web):
    human_labels = draw_true_scores(40)
    version = ScoredDataset({"@rater|1": human_labels}, {"<i>j</i>": add_noise(human_labels, 0.3)}).store_run(access)
    html, markdown = (web.get(f"{PAGES}judges/{version.pk}/report/", {"format": kind}) for kind in ("html", "markdown"))
    assert "attachment" in html["Content-Disposition"] and "<svg" in html.text and "--accent:" in html.text
    assert not re.search(r"href=|src=|<script|<i>|An answer", html.text)
    assert "| Cohen's kappa | 0." in markdown.text and not re.search(r"<i>|@rater", markdown.text)


SPARSE_DATASETS = {
    "no labels": ScoredDataset({}, {"j": draw_true_scores(5)}),
    "one label": ScoredDataset({"r": ["pass"]}, {"j": draw_true_scores(5)}),
    "one level": ScoredDataset({"r": ["pass"] * 40}, {"j": ["pass"] * 40}),
    "always errs": ScoredDataset({"r": draw_true_scores(5)}, {"j": [""] * 5}),
    "pairs": ScoredDataset({"r": draw_true_scores(20, PAIRWISE)}, {"j": draw_true_scores(20, PAIRWISE, 1)}, PAIRWISE),
    "nominal": ScoredDataset(
        {"r": draw_true_scores(20, "xyz")}, {"j": draw_true_scores(20, "xyz", 1)}, "xyz", "nominal"
    ),
}


@pytest.mark.parametrize("name", SPARSE_DATASETS)
def test_pages_render_when_evidence_is_sparse(access, web, name):
    version = SPARSE_DATASETS[name].store_run(access)
    frozen = web.post(f"{PAGES}judges/{version.pk}/freeze/").url
    for url in (PAGES, frozen, *(f"{PAGES}judges/{version.pk}/{page}" for page in SUBPAGES)):
        response = web.get(url)
        assert response.status_code == 200 and not re.search(r"\b(nan|None)\b", response.text), url


def test_leaderboard_shows_next_step_when_project_is_empty(web, api):
    assert "Run a judge" in web.get(PAGES).text
    assert api.get(API).json() == {"criteria": []}


def test_pages_return_404_when_id_belongs_to_another_project(web, api, outsider, dataset):
    other = dataset.store_run(outsider)
    frozen = make_api_client(outsider).post(f"/api/v1/projects/other/agreement/judges/{other.pk}/freeze/", {}).json()
    for page in (
        f"frozen/{frozen['id']}/",
        f"?run_id={dataset.run.pk}",
        *(f"judges/{other.pk}/{page}" for page in SUBPAGES),
    ):
        assert web.get(PAGES + page).status_code == 404, page
    assert api.get(API, {"version_id": other.pk}).status_code == 404


def test_post_returns_403_when_role_is_viewer(member, version):
    viewer = make_web_client(member("viewer"))
    for page in ("freeze/", "label-more/", "probes/", "drift/"):
        assert viewer.post(f"{PAGES}judges/{version.pk}/{page}").status_code == 403


@pytest.mark.browser
def test_label_more_button_creates_queue_in_browser(page_as, access, version):
    page = page_as(access, viewport={"width": 360, "height": 700})
    page.goto(PAGES)
    page.get_by_role("link", name="strict v1").click()
    assert not find_accessibility_violations(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("link", name=re.compile(r"Label \d+ more")).click()
    page.get_by_role("button", name="Queue them").click()
    page.wait_for_url("**/queues/*/")
    assert Queue.objects.get().items.exists()


def test_report_lists_disagreements_only_when_requested(api, version):
    def get_judge(**query):
        return api.get(API, query).json()["criteria"][0]["judges"][0]

    assert (get_judge()["disagreeing_items"], get_judge()["disagreements"], JudgeScoreExposure.objects.count()) == (
        4,
        None,
        0,
    )
    [worst] = get_judge(disagreements=1)["disagreements"]
    assert (worst["notes"], JudgeScoreExposure.objects.count()) == (["rater-1: Wrong date."], 1)


@pytest.mark.parametrize("level", ["pass", None])
def test_kappa_ignores_rulings_made_after_score_exposure(web, api, project, version, level):
    def get_kappa():
        return api.get(API).json()["criteria"][0]["judges"][0]["kappa"]

    before = get_kappa()
    for item in api.get(f"{API}judges/{version.pk}/items/").json()["results"]:
        url = f"/api/v1/projects/default/items/{item['item_id']}/rulings/{project.criteria.get().pk}/"
        api.post(url, {"level": level}, format="json")
    assert Ruling.objects.count() == 4 and get_kappa() == before
    assert "Left out: 4 rulings made after seeing" in web.get(f"{PAGES}judges/{version.pk}/").text


def test_pages_compute_one_criterion_when_over_row_budget(access, web, dataset, monkeypatch):
    dataset.rubric["criteria"].append(dataset.rubric["criteria"][0] | {"id": "kind", "question": "Is it kind?"})
    dataset.labels.append(dataset.labels[0] | {"criterion": "kind"})
    version = dataset.store_run(access)

    def count_verdicts():
        badges = web.get(f"{PAGES}judges/{version.pk}/").context["criteria"]
        return len(web.get(PAGES).context["leaderboards"]), sum(verdict is not None for _, verdict in badges)

    assert count_verdicts() == (2, 2)
    monkeypatch.setattr("calibration.agreement.views.MAX_ROWS_PER_PAGE", 1)
    assert count_verdicts() == (1, 1)


def test_position_probe_needs_no_labels(access, api):
    dataset = ScoredDataset({}, {"j": ["a"] * 20}, PAIRWISE)
    dataset.judgments = build_score_rows(["a"] * 20, judge="j", order="ab") + build_score_rows(
        ["b"] * 20, judge="j", order="ba"
    )
    first_shown = api.get(f"{API}judges/{dataset.store_run(access).pk}/probes/").json()["position"]["first_shown"]
    assert (first_shown["value"], first_shown["n"]) == (1, 20)
