import json

import numpy as np
import pytest

from calibration.estimates import page_cost, result_cache, selectors
from calibration.estimates.selectors import load_criterion_data, read_estimation_data
from judging.models import JudgeVersion
from labeling.models import Label, Ruling
from reporting.runs.services import delete_run
from tests.calibration.estimates.support import API, contains_value, draw_pass_fail, sample_scores, store_sampled_run
from tests.judging.support import SONNET, make_judge, run_judging
from tests.support.scored_dataset import STARS, ScoredDataset, build_score_rows, draw_true_scores


def get_estimate(api, run):
    return api.get(f"{API}/runs/{run.pk}/estimates/").json()["criteria"][0]


def get_difference(api, run, baseline):
    return api.get(f"{API}/runs/{run.pk}/differences/?baseline_id={baseline.pk}").json()["criteria"][0]


@pytest.mark.django_db(transaction=True)
def test_estimate_matches_across_api_command_page_and_export(access, api, web, cli, tmp_path):
    run, _ = store_sampled_run(access)
    result = get_estimate(api, run)
    assert result["basis"] == "corrected" and contains_value(result["corrected"], 0.6)
    assert json.loads(cli("estimate", "--run", "run", "--json").stdout)["criteria"] == [result]
    formatted = f"{result['corrected']['value']:.1%}"
    assert formatted in cli("estimate", "--run", "run").stdout
    assert formatted in web.get(f"/p/default/runs/{run.pk}/estimates/").text
    arguments = []
    for kind in ("labels", "judgments", "outputs"):
        (tmp_path / f"{kind}.csv").write_text(cli("export", kind, "--run", "run").stdout)
        arguments += [f"--{kind}", tmp_path / f"{kind}.csv"]
    from_files = json.loads(cli("estimate", *arguments, "--json").stdout)["criteria"][0]
    assert from_files["corrected"] == pytest.approx(result["corrected"])


def test_run_page_defers_costly_estimates_until_cached(access, web, monkeypatch):
    monkeypatch.setattr(page_cost, "MAX_INLINE_COST", 10)
    url = f"/p/default/runs/{store_sampled_run(access, size=60, labels=30)[0].pk}/"
    assert "Working out the estimates" in web.get(url).text
    web.get(url + "estimates/")
    assert "What people would score" in web.get(url).text


def test_estimate_updates_when_labels_or_judgments_are_added(access, api, django_assert_max_num_queries):
    people = draw_pass_fail(200, 0.6)
    dataset = ScoredDataset({"ann": sample_scores(people, 30, seed=5)}, {"first": people})
    dataset.store_run(access)
    unknown = get_estimate(api, dataset.run)
    assert unknown["basis"] == "raw" and "unknown origin" in unknown["corrected"]["reason"]
    dataset.import_rows(access, "labels", build_score_rows(sample_scores(people, 50), rater="bo"), sample="random")
    assert get_estimate(api, dataset.run)["labels"] == 50
    dataset.import_rows(access, "judgments", build_score_rows(people, judge="second"))
    assert len(get_estimate(api, dataset.run)["judges"]) == 2
    with django_assert_max_num_queries(14):
        get_estimate(api, dataset.run)


def test_estimate_cache_is_invalidated_by_ruling_rejudging_deletion_or_upgrade(access, api, monkeypatch):
    people = draw_pass_fail(60, 0.6)
    dataset = ScoredDataset({"ann": sample_scores(people, 30)}, {"first": ["", *people[1:]], "second": people})
    dataset.store_run(access, sample="random")
    before = get_estimate(api, dataset.run)
    label = Label.objects.first()
    Ruling.objects.create(item=label.item, criterion=label.criterion, score=1 - label.score)
    assert get_estimate(api, dataset.run)["labels_only"]["value"] != before["labels_only"]["value"]
    dataset.import_rows(access, "judgments", build_score_rows(people[:1], judge="first"))
    assert (before["judges"][0]["errors"], get_estimate(api, dataset.run)["judges"][0]["errors"]) == (1, 0)

    labelled_runs = [store_sampled_run(access, f"old-{seed}", size=60, labels=30, seed=seed)[0] for seed in range(3)]
    new, _ = store_sampled_run(access, "new", size=60, labels=0)
    assert get_estimate(api, new)["borrowed_from"] == 4
    delete_run(access, labelled_runs[0], "old-0")
    assert get_estimate(api, new)["borrowed_from"] == 3

    monkeypatch.setattr(selectors, "MAX_HISTORY_RUNS", 2)
    assert get_estimate(api, new)["basis"] == "borrowed"
    monkeypatch.setattr(result_cache, "get_cache_version", lambda: "the next release")
    assert get_estimate(api, new)["basis"] == "raw"


def test_estimate_cache_is_invalidated_when_panel_reuses_member_scores(standin, api, project, make_run):
    run, panel = make_run(), make_judge(project, panel=["demo", SONNET])
    for member in panel.members.all():
        run_judging(member, run)
    assert len(get_estimate(api, run)["judges"]) == 2
    run_judging(panel, run)
    assert len(get_estimate(api, run)["judges"]) == 3


def test_estimate_pages_paginate_criteria(access, web, monkeypatch):
    dataset = ScoredDataset({}, {"judge": draw_pass_fail(20, 0.6)})
    dataset.rubric["criteria"].append(dataset.rubric["criteria"][0] | {"id": "witty"})
    dataset.judgments += [row | {"criterion": "witty"} for row in dataset.judgments]
    for name in ("old", "new"):
        dataset.store_run(access, name)
    monkeypatch.setattr(page_cost, "MAX_PAGE_COST", 1)
    url, old = f"/p/default/runs/{dataset.run.pk}/", access.project.runs.get(name="old")
    assert "estimates/?page=2" in web.get(url).text
    for page in ("estimates/?", f"differences/?baseline_id={old.pk}&"):
        first, second = (web.get(f"{url}{page}page={number}").text for number in (1, 2))
        assert "witty" not in first and "page=2" in first and "witty" in second


def test_borrowed_estimate_reuses_cached_estimates_of_other_runs(access, api, monkeypatch):
    for seed in range(3):
        get_estimate(api, store_sampled_run(access, f"old-{seed}", size=60, labels=30, seed=seed)[0])
    new, read = store_sampled_run(access, "new", size=60, labels=0)[0], []
    monkeypatch.setattr(
        selectors, "read_estimation_data", lambda run, *args: read.append(run) or read_estimation_data(run, *args)
    )
    assert get_estimate(api, new)["basis"] == "borrowed" and read == [new]


def test_declared_sample_does_not_cover_other_criterion(access, api):
    people = draw_pass_fail(100, 0.6)
    dataset = ScoredDataset({"ann": sample_scores(people, 60)}, {"judge": people})
    dataset.store_run(access, sample="random")
    dataset.rubric = {"name": "other", "criteria": [dataset.rubric["criteria"][0] | {"id": "kind"}]}
    failures = build_score_rows([score if score == "fail" else None for score in people], rater="ann", criterion="kind")
    dataset.import_rows(access, "labels", failures)
    other = api.get(f"{API}/runs/{dataset.run.pk}/estimates/").json()["criteria"][1]
    assert "unknown origin" in other["corrected"]["reason"]


def test_estimate_is_borrowed_when_three_other_runs_have_labels(access, api, web):
    run, _ = store_sampled_run(access, "new", labels=0, seed=9)
    for seed in range(3):
        before = get_estimate(api, run)
        assert (before["basis"], before["borrowed"]) == ("raw", None)
        assert "uncorrected" in before["notes"][0]
        labelled_run, _ = store_sampled_run(access, f"old-{seed}", seed=seed)
    result = get_estimate(api, run)
    assert (result["basis"], result["borrowed_from"], result["corrected"]["value"]) == ("borrowed", 3, None)
    assert contains_value(result["borrowed"], 0.6)
    assert abs(result["borrowed"]["value"] - 0.6) < abs(result["judges"][0]["raw"]["value"] - 0.6) / 2
    assert "borrowed from other runs" in web.get(f"/p/default/runs/{run.pk}/estimates/").text
    assert get_difference(api, run, labelled_run)["basis"] == "paired"


def test_estimate_does_not_borrow_bias_of_other_judge(access, api):
    for seed in range(3):
        store_sampled_run(access, f"old-{seed}", size=60, labels=30, seed=seed)
    dataset = ScoredDataset({}, {"newcomer": draw_pass_fail(60, 0.6)})
    dataset.store_run(access, "new")
    assert get_estimate(api, dataset.run)["basis"] == "raw"


@pytest.mark.django_db(transaction=True)
def test_difference_reports_each_outcome(access, api, web, cli):
    low, high, same = (
        store_sampled_run(access, name, rate=rate)[0] for name, rate in (("low", 0.5), ("high", 0.8), ("same", 0.5))
    )
    result = get_difference(api, high, low)
    assert (result["outcome"], result["basis"], result["cases"]) == ("better", "corrected", 300)
    assert contains_value(result["difference"], 0.3)
    assert get_difference(api, low, high)["outcome"] == "worse"
    assert get_difference(api, same, low)["outcome"] == "unchanged"
    reworded = ScoredDataset({"ann": draw_pass_fail(300, 0.5)}, {}, output=[f"Reworded {n}" for n in range(300)])
    reworded.store_run(access, "reworded")
    assert get_difference(api, reworded.run, low)["outcome"] == "not_yet_known"
    assert "good: better" in cli("estimate", "--run", "high", "--baseline", "low").stdout
    assert ">better<" in web.get(f"/p/default/runs/{high.pk}/differences/?baseline_id={low.pk}").text
    assert api.get(f"{API}/runs/{low.pk}/differences/?baseline_id={low.pk}").status_code == 400


def test_difference_corrects_nominal_shares_by_error_rates(access, api):
    def store_run(name, counts, is_labelled):
        people = np.repeat(["x", "y", "z"], counts).tolist()
        judge = ["z" if level == "x" and n % 2 else level for n, level in enumerate(people)]
        texts = [f"{level} {n}" for n, level in enumerate(people)]
        dataset = ScoredDataset(
            {"ann": people} if is_labelled else {}, {"j": judge}, ["x", "y", "z"], "nominal", output=texts
        )
        dataset.store_run(access, name)
        return dataset.run

    baseline = store_run("old", [200, 100, 100], True)
    result = get_difference(api, store_run("new", [120, 180, 100], False), baseline)
    assert result["judges"][0]["raw"]["value"] == pytest.approx(-0.1)
    assert (result["basis"], result["difference"]["value"]) == ("paired", pytest.approx(-0.2))


def test_difference_is_not_yet_known_when_basis_is_raw(access, api):
    low, high = (
        store_sampled_run(access, name, labels=0, rate=rate)[0] for name, rate in (("low", 0.3), ("high", 0.9))
    )
    result = get_difference(api, high, low)
    assert result["difference"]["low"] > 0
    assert (result["basis"], result["outcome"]) == ("raw", "not_yet_known")


def test_difference_pairs_shared_cases_when_lower_is_better(access, api):
    old = draw_true_scores(150, STARS)
    new = [max(level - (n % 4 == 0), 1) for n, level in enumerate(old[:100])]
    runs = [ScoredDataset({"ann": scores}, {}, STARS[::-1]) for scores in (new, old)]
    for name, dataset in zip(("new", "old"), runs, strict=True):
        dataset.store_run(access, name)
    result = get_difference(api, runs[0].run, runs[1].run)
    assert result["difference"]["value"] == pytest.approx(np.mean(new) - np.mean(old[:100]))
    assert (result["cases"], result["outcome"]) == (100, "better")
    reverse = get_difference(api, runs[1].run, runs[0].run)
    assert reverse["difference"]["value"] == pytest.approx(-result["difference"]["value"])


def test_features_exclude_tune_split_scores_when_judge_was_tuned_on_run(access):
    run, _ = store_sampled_run(access)
    JudgeVersion.objects.update(tuned=True, created_at="2000-01-01T00:00Z")
    dataset = load_criterion_data(run, access.project.criteria.get())
    assert dataset.tuned_version_ids == frozenset()
    JudgeVersion.objects.update(created_at="2100-01-01T00:00Z")
    tuned_data = load_criterion_data(run, access.project.criteria.get())
    assert np.ptp(tuned_data.get_features(tuned_data.estimands[0]).panel_mean[~tuned_data.evidence.items.audit]) == 0


def test_estimate_endpoints_return_404_for_other_project(access, outsider, api):
    own, theirs = (store_sampled_run(access, size=20, labels=5)[0], store_sampled_run(outsider, size=20, labels=5)[0])
    assert api.get(f"{API}/runs/{theirs.pk}/estimates/").status_code == 404
    assert api.get(f"{API}/runs/{own.pk}/differences/?baseline_id={theirs.pk}").status_code == 404
