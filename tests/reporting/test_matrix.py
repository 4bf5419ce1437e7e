import pytest

from cases.holdout import open_holdout
from model_calls.jobs.execution import run_job_to_completion
from tests.labeling.support import make_queue
from tests.support.generation import (
    LONG,
    SHORT,
    build_notification_cases,
    build_support_cases,
    run_demo_generation,
    start_demo_generation,
)
from tests.support.members import make_api_client

API, SITE = "/api/v1/projects/default/", "/p/default/prompts/"
CHECKS = [{"type": "contains", "value": "good"}]


@pytest.fixture
def push(make_run):
    """`push(a="++-", b="+--")`: a system for each name, passing the cases marked with a plus."""

    def push(name="run", holdout=(), dataset="cases", **systems):
        outputs = [
            {
                "case_id": f"c{n}",
                "output_id": f"{n}{system}",
                "system": system,
                "output": "a good one" if mark == "+" else "a bad one",
            }
            for system, marks in systems.items()
            for n, mark in enumerate(marks)
        ]
        cases = [
            {
                "id": f"c{n}",
                "input": f"Question {n}",
                "assertions": CHECKS,
                "split": "holdout" if n in holdout else "dev",
            }
            for n in range(max(map(len, systems.values())))
        ]
        return make_run(name, outputs, cases, dataset=dataset)

    return push


@pytest.mark.parametrize(
    ("systems", "lead", "badge"),
    [
        ({"a": "-" * 8, "b": "+" * 8}, ("b", "a", False, False), ">best<"),
        ({"a": "-" * 8, "b": "+" * 8, "c": "+" * 6 + "--"}, ("b", "c", False, True), "best, could be chance"),
        ({"a": "+-", "b": "-+", "c": "--"}, ("a", "b", True, True), "tied for best"),
    ],
)
def test_best_variant_badge_reports_significance(api, web, push, systems, lead, badge):
    run = push(**systems)
    actual = api.get(f"{API}runs/{run.id}/matrix/").json()["lead"]
    assert (actual["system"], actual["rival"], actual["tied"], actual["could_be_chance"]) == lead
    assert badge in web.get(f"{SITE}runs/{run.id}/").text


def test_lead_is_not_significant_when_it_comes_from_unpaired_cases(api, push):
    run = push(a="-" * 10 + "+" * 90, b="+" * 8 + "--")
    lead = api.get(f"{API}runs/{run.id}/matrix/").json()["lead"]
    assert (lead["system"], lead["could_be_chance"]) == ("a", True)


def test_matrix_paginates_and_filters_rows_but_not_totals(api, push):
    run = push(a="+" * 28 + "--", b="+" * 27 + "-+-")

    def get_case_ids(query):
        return [row["case_id"] for row in api.get(f"{API}runs/{run.id}/matrix/?{query}").json()["rows"]]

    assert get_case_ids("page=2") == ["c25", "c26", "c27", "c28", "c29"]
    assert (get_case_ids("show=differing"), get_case_ids("show=failing&system=b")) == (["c27", "c28"], ["c27", "c29"])
    columns = api.get(f"{API}runs/{run.id}/matrix/?show=failing").json()["columns"]
    assert [column["pass_rate"] for column in columns] == [group["pass_rate"] for group in run.totals["systems"]]


def test_matrix_counts_passes_across_repeats(access, api):
    run = run_demo_generation(
        access, [{"id": "v1", "strategy": "v1"}], cases=build_notification_cases(10), repeats=4
    ).run
    matrix = api.get(f"{API}runs/{run.id}/matrix/?show=unsteady").json()
    assert matrix["columns"][0]["unsteady"] == len(matrix["rows"]) > 0
    assert all(0 < row["cells"][0]["passed"] < row["cells"][0]["total"] == 4 for row in matrix["rows"])


def test_cell_shows_output_checks_steps_and_answers(access, api, web):
    cases = [build_notification_cases(1)[0] | {"assertions": [{"type": "judge", "value": "names the platform"}]}]
    run = run_demo_generation(access, [{"id": "v2", "strategy": "v2"}], cases=cases).run
    [output] = api.get(f"{API}runs/{run.id}/cell/?case=n0&system=v2").json()["outputs"]
    assert [step["name"] for step in output["steps"]] == ["normalise", "draft", "critique", "revise"]
    assert (len(output["checks"]), output["passed"], output["answers"][0]["yes"]) == (7, True, True)
    page = web.get(f"{SITE}runs/{run.id}/cell/?case=n0&system=v2").text
    assert all(text in page for text in (output["body"], "names the platform", "Critique this draft"))


def test_cell_hides_soft_scores_for_items_in_the_viewer_queue(access, api, web):
    cases = build_support_cases(1, assertions=[{"type": "judge", "value": "apologises"}])
    run = run_demo_generation(access, [SHORT], cases=cases).run
    make_queue(access, run)
    cell = f"{API}runs/{run.id}/cell/?case=c0&system=short"
    [output] = api.get(cell).json()["outputs"]
    assert (output["hidden"], output["answers"]) == (True, [])
    assert api.get(f"{API}runs/{run.id}/matrix/").json()["rows"][0]["cells"][0]["answers"] == []
    assert api.get(cell + "&reveal=true").json()["outputs"][0]["answers"][0]["yes"]


def test_matrix_shows_cells_before_the_run_is_stored(access, web):
    generation = start_demo_generation(access)
    url = f"{SITE}generations/{generation.id}/"
    waiting = web.get(url).text
    assert (waiting.count("waiting…"), "hx-get" in waiting, "No worker is running" in waiting) == (6, True, True)
    run_job_to_completion(generation.job)
    assert web.get(url).text.count("✓ pass") == 3
    assert "the limit is 30" in web.get(url + "cell/?case=c0&system=long").text


def test_side_by_side_compares_two_variants(api, web, push):
    run = push(a="+-", b="++")
    sides = api.get(f"{API}runs/{run.id}/sides/?differing=true").json()
    assert ([row["case_id"] for row in sides["rows"]], sides["paired"]["difference"]["value"]) == (["c1"], 0.5)
    page = web.get(f"{SITE}runs/{run.id}/sides/").text
    assert "a <del>bad </del>one" in page and "a <ins>good </ins>one" in page
    assert api.get(f"{API}runs/{run.id}/sides/?a=z").status_code == 404


def test_regressions_use_the_previous_run_or_the_selected_baseline(api, web, push):
    first, _, last = (push("first", a="+++", b="---"), push("second", a="-++", b="+--"), push("last", a="--", b="++"))

    def count_changes(query=""):
        changes = api.get(f"{API}runs/{last.id}/regressions/?{query}").json()
        return changes["baseline"], *(len(changes[kind]) for kind in ("regressed", "fixed", "removed"))

    assert count_changes() == ("second", 1, 1, 2)
    assert count_changes(f"baseline_id={first.id}") == ("first", 2, 2, 2)
    assert count_changes(f"baseline_id={first.id}&baseline_system=a&system=b") == ("first", 0, 0, 1)
    page = web.get(f"{SITE}runs/{last.id}/regressions/").text
    assert "1 of 4 cells regressed" in page and "<del>good </del>" in page
    assert "first run on its dataset" in web.get(f"{SITE}runs/{first.id}/regressions/").text


def test_history_has_a_point_for_each_run_and_variant(access, api, web):
    run_demo_generation(access)
    run = run_demo_generation(access, [LONG | {"id": "short"}, LONG]).run
    dataset = run.dataset_version.dataset_id
    history = api.get(f"{API}datasets/{dataset}/history/").json()["runs"]
    assert [[group["passed"] for group in entry["systems"]] for entry in history] == [[0, 3], [0, 0]]
    assert web.get(SITE + "history/", follow=True).text.count("<circle") == 4


def test_holdout_cases_are_counted_but_hidden_until_opened(access, api, web, push):
    push("before", holdout=[1], a="++", b="++")
    run = push("after", holdout=[1], a="+-", b="++")
    urls = [f"{API}runs/{run.id}/{view}" for view in ("matrix/", "sides/", "regressions/", "cell/?case=c1&system=a")]
    urls += [f"{SITE}runs/{run.id}/{view}" for view in ("", "sides/", "regressions/", "cell/?case=c1&system=a")]

    def check_visibility():
        bodies = [(api if url.startswith(API) else web).get(url).text for url in urls]
        return [any(text in body for text in ('"c1"', ">c1", "bad one")) for body in bodies]

    assert check_visibility() == [False] * 8
    assert api.get(urls[0]).json()["columns"][0]["total"] == 2
    assert len(api.get(urls[2]).json()["regressed"]) == 1
    open_holdout(access, run.dataset_version.dataset)
    api.post(f"{API}datasets/{run.dataset_version.dataset_id}/holdout/")
    assert check_visibility() == [True] * 8


@pytest.mark.parametrize("holdouts", [([1], []), ([], [1])])
def test_regressions_hide_an_edited_case_when_either_version_is_holdout(api, web, push, holdouts):
    before = push("before", holdout=holdouts[0], dataset="other", a="+++")
    run = push("after", holdout=holdouts[1], a="--+")
    url = f"runs/{run.id}/regressions/?baseline_id={before.id}"
    changes, page = api.get(API + url).json(), web.get(SITE + url).text
    assert [cell["case_id"] for cell in changes["regressed"]] == ["c0", "(holdout case)"]
    assert (len(changes["changed"]), changes["added"], changes["removed"]) == (1, [], [])
    assert "2 of 3 cells regressed" in page and ">c0" in page and ">c1" not in page


def test_matrix_separates_unnamed_and_named_systems(api, push):
    run = push(**{"": "--", "a": "++"})
    columns = api.get(f"{API}runs/{run.id}/matrix/").json()["columns"]
    assert [(column["system"], column["passed"], column["total"]) for column in columns] == [("", 0, 2), ("a", 2, 2)]


def test_large_run_lookup_returns_only_its_own_outputs(api, push, monkeypatch):
    run, _ = push(a="+-", b="++"), push("other", a="--", b="--")
    urls = [f"{API}runs/{run.id}/{view}" for view in ("matrix/", "sides/", "cell/?case=c0&system=a")]
    expected = [api.get(url).json() for url in urls]
    monkeypatch.setattr("prompts.generation.selectors.LARGE_RUN_ITEM_COUNT", 1)
    assert [api.get(url).json() for url in urls] == expected


def test_baseline_from_another_project_returns_404(api, push, make_run, outsider):
    run, other_project_run = push(a="+"), make_run(access=outsider)
    assert api.get(f"{API}runs/{run.id}/regressions/?baseline_id={other_project_run.id}").status_code == 404
    assert make_api_client(outsider).get(f"/api/v1/projects/other/runs/{run.id}/matrix/").status_code == 404


def test_assertion_regressions_are_counted_separately(access, api):
    checks = [{"type": "contains", "value": "refund"}, {"type": "judge", "value": "apologises"}]
    cases = build_support_cases(2, assertions=checks)
    run_demo_generation(access, [SHORT], cases=cases)
    run = run_demo_generation(access, [{"id": "short", "prompt": "{{input}}"}], cases=cases).run
    changes = api.get(f"{API}runs/{run.id}/regressions/").json()
    assert (changes["regressed"], changes["answers"]) == ([], {"compared": 2, "regressed": 2, "fixed": 0})
    [output] = api.get(f"{API}runs/{run.id}/cell/?case=c0&system=short").json()["outputs"]
    assert output["checks"] == [{"check": "contains", "passed": True, "detail": "refund"}]


def test_previous_run_of_a_dev_run_is_not_a_holdout_run(access, api):
    cases = [*build_support_cases(1), build_support_cases(2, split="holdout")[1]]
    runs = [run_demo_generation(access, cases=cases, split=split).run for split in ("dev", "holdout", "dev")]
    assert api.get(f"{API}runs/{runs[2].id}/regressions/").json()["baseline_id"] == runs[0].id


@pytest.mark.parametrize("view", ["matrix", "sides"])
def test_next_url_paginates_through_every_case(access, api, view):
    url, seen = f"{API}runs/{run_demo_generation(access, cases=build_support_cases(30)).run.id}/{view}/", []
    while url:
        page = api.get(url).json()
        url, seen = page["next"], seen + [row["case_id"] for row in page["rows"]]
    assert seen == [f"c{n}" for n in range(30)]


def test_matrix_page_links_to_each_cell(web, push):
    url = f"{SITE}runs/{push(a='+').id}/"
    assert f'href="{url}cell/?case=c0' in web.get(url).text
