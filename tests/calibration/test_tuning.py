"""Labels that were available to a judge's author never certify that judge."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps

from cases.exposures import record_item_exposures
from cases.runs.services import RunPushRequest, push_outputs
from cases.splits import is_audit_case
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import Judgment, JudgmentSet, LabelReveal
from judging.tuning import record_audit_reveal
from labeling.adjudication.rater_labels import record_label_exposures
from tests.judging.support import CORRECT, build_rubric, make_judge
from tests.support.members import make_api_client, make_web_client

API, PAGES = "/api/v1/projects/default", "/p/default"
ITEM_COUNT = 160
AUDIT = [n for n in range(ITEM_COUNT) if is_audit_case(f"c{n}")]
TUNE = [n for n in range(ITEM_COUNT) if n not in AUDIT]
MISTAKES = [n for n in range(ITEM_COUNT) if n % 8 < 2]


def get_level(number):
    return "fail" if number % 2 else "pass"


def get_output(number):
    return f"The parcel with number {number} left the depot on time."


def create_run(access, name, numbers=range(ITEM_COUNT)):
    rows = [{"case_id": f"c{n}", "input": f"Where is parcel {n}?", "output": get_output(n)} for n in numbers]
    return push_outputs(access, RunPushRequest(name=name, outputs=rows))[0]


def import_labels(access, run, numbers=None, criterion=CORRECT, **options):
    rows = [
        {"output_id": key, "criterion": criterion["id"], "rater": "rater-1", "score": get_level(int(key[1:]))}
        for key in run.items.values_list("key", flat=True)
        if numbers is None or int(key[1:]) in numbers
    ]
    import_file(access, FileImport(kind="labels", run=run.name, file=rows, rubric=build_rubric(criterion), **options))


def store_judgments(version, run, mistakes=()):
    criterion = version.rubric_version.criteria[0]
    JudgmentSet.objects.create(run=run, version=version, criterion=criterion)
    Judgment.objects.bulk_create(
        Judgment(
            version=version,
            item=item,
            criterion=criterion,
            state="scored",
            score=float((get_level(int(item.key[1:])) == "pass") != (int(item.key[1:]) in mistakes)),
        )
        for item in run.items.all()
    )


def get_verdict(api, version):
    return api.get(f"{API}/agreement/", {"version_id": version.pk}).json()["criteria"][0]["judges"][0]


def list_numbers(api, version):
    results = api.get(f"{API}/agreement/judges/{version.pk}/items/").json()["results"]
    return sorted(int(item["output_id"][1:]) for item in results)


def build_example(number):
    return {"criterion": "correct", "level": get_level(number), "output": get_output(number)}


@pytest.fixture
def run(access):
    run = create_run(access, "run")
    import_labels(access, run)
    return run


@pytest.fixture
def base(project, run):
    version = make_judge(project, prompt="Check the facts.")
    store_judgments(version, run, MISTAKES)
    return version


@pytest.fixture
def store_revised_judge(project, run):
    def store_revision(mistakes=(), **spec):
        version = make_judge(project, **{"prompt": "Check the facts twice."} | spec)
        store_judgments(version, run, mistakes)
        return version

    return store_revision


@pytest.mark.parametrize(
    "path", ["agreement/judges/{version}/", "agreement/judges/{version}/items/", "runs/outputs/{output}/"]
)
def test_page_tunes_later_wording_when_it_shows_labels_beside_scores(web, api, run, base, store_revised_judge, path):
    output_id = run.items.get(key=f"c{TUNE[0]}").output_id
    url = f"{PAGES}/{path}".format(version=base.pk, output=output_id)
    assert web.get(url).status_code == 200
    verdict = get_verdict(api, store_revised_judge(name="renamed", mistakes=set(MISTAKES) & set(AUDIT)))
    assert (verdict["audit_only"], verdict["items"]) == (True, len(AUDIT))
    assert verdict["verdict"] != "trusted"


def test_ci_token_tunes_later_wording_when_it_lists_disagreements(access, base, store_revised_judge):
    make_api_client(access, "ci").get(f"{API}/agreement/", {"disagreements": 1})
    assert store_revised_judge().tuned


def test_wording_is_untuned_when_only_aggregates_were_shown(web, api, base, store_revised_judge):
    web.get(f"{PAGES}/agreement/")
    get_verdict(api, base)
    assert get_verdict(api, store_revised_judge())["items"] == ITEM_COUNT


def test_same_wording_on_another_model_keeps_all_labels(api, base, store_revised_judge):
    list_numbers(api, base)
    assert get_verdict(api, store_revised_judge(prompt=base.prompt, model="demo"))["items"] == ITEM_COUNT


def test_tuned_version_is_certified_on_later_labels_of_both_splits(access, api, base, store_revised_judge):
    list_numbers(api, base)
    version, later_run = store_revised_judge(), create_run(access, "later", range(1000, 1040))
    import_labels(access, later_run)
    store_judgments(version, later_run)
    assert get_verdict(api, version)["items"] == len(AUDIT) + 40
    frozen = api.post(f"{API}/agreement/judges/{version.pk}/freeze/", {}).json()
    assert (len(frozen["label_ids"]), frozen["reproduces"]) == (len(AUDIT) + 40, True)


def test_reimported_labels_do_not_certify_tuned_version(access, api, run, base, store_revised_judge):
    list_numbers(api, base)
    version, copy = store_revised_judge(), create_run(access, "copy")
    import_labels(access, copy)
    store_judgments(version, copy)
    assert get_verdict(api, version)["items"] == len(AUDIT)


def test_lists_show_tune_split_only_even_for_tuned_version(api, base, store_revised_judge):
    expected = sorted(set(MISTAKES) & set(TUNE))
    assert list_numbers(api, base) == expected
    assert list_numbers(api, store_revised_judge(mistakes=MISTAKES)) == expected


def test_output_withholds_labels_when_in_unrevealed_audit_split(api, run, base):
    def get_opinions():
        return api.get(f"{API}/outputs/{run.items.get(key=f'c{AUDIT[0]}').output_id}/").json()["criteria"][0]

    assert (get_opinions()["labels"], get_opinions()["labels_withheld"]) == ([], True)
    api.post(f"{API}/agreement/judges/{base.pk}/reveal-audit/", {"confirm": True})
    assert len(get_opinions()["labels"]) == 1


def test_audit_reveal_requires_confirmation_and_edit_permission(api, web, member, base):
    path = f"/agreement/judges/{base.pk}/reveal-audit/"
    assert api.post(API + path, {}).status_code == web.post(PAGES + path).status_code == 409
    assert make_web_client(member("viewer")).post(PAGES + path, {"confirm": "true"}).status_code == 403
    assert "cannot be undone" in web.get(PAGES + path).text
    assert not LabelReveal.objects.exists()


def test_audit_reveal_spends_labels_for_later_versions_only(web, api, base, store_revised_judge):
    list_numbers(api, base)
    earlier = store_revised_judge()
    web.post(f"{PAGES}/agreement/judges/{base.pk}/reveal-audit/", {"confirm": "true"})
    assert list_numbers(api, base) == MISTAKES
    verdict = get_verdict(api, store_revised_judge(prompt="Check the dates."))
    assert (verdict["items"], verdict["verdict"]) == (0, "not_enough_evidence")
    assert "cannot certify" in verdict["sentence"]
    assert (get_verdict(api, earlier)["items"], get_verdict(api, base)["items"]) == (len(AUDIT), ITEM_COUNT)


def test_audit_labels_given_after_reveal_are_not_spent(access, api, base, store_revised_judge):
    api.post(f"{API}/agreement/judges/{base.pk}/reveal-audit/", {"confirm": True})
    later_run = create_run(access, "later", range(1000, 1040))
    import_labels(access, later_run)
    version = store_revised_judge()
    store_judgments(version, later_run)
    assert get_verdict(api, version)["items"] == sum(is_audit_case(f"c{n}") for n in range(1000, 1040))


@pytest.mark.parametrize(
    ("export_kinds", "expected_count"),
    [(["scores"], 0), (["labels", "judgments"], 0), (["labels", "outputs"], ITEM_COUNT)],
)
def test_export_spends_labels_when_it_pairs_them_with_scores(
    api, run, base, store_revised_judge, export_kinds, expected_count
):
    for kind in export_kinds:
        assert api.get(f"{API}/runs/{run.pk}/export/{kind}.csv").status_code == 200
    assert get_verdict(api, store_revised_judge())["items"] == expected_count


@pytest.mark.parametrize(
    "spec",
    [
        {"examples": [build_example(n) for n in MISTAKES]},
        {"examples": [build_example(n) | {"output": get_output(n)[11:]} for n in MISTAKES]},
        {"guidance": "\n".join(f'"{get_output(n).upper()}" is a {get_level(n)}' for n in MISTAKES)},
    ],
    ids=["example", "excerpt", "guidance"],
)
def test_quoted_items_do_not_raise_kappa(api, base, store_revised_judge, spec):
    verdict = get_verdict(api, store_revised_judge(**spec))
    assert verdict["kappa"]["value"] == get_verdict(api, base)["kappa"]["value"] == pytest.approx(0.5)
    assert (verdict["quoted"], verdict["verdict"] == "trusted") == (len(MISTAKES), False)


def test_boilerplate_output_is_not_a_quotation(access, api, project):
    refusal = "I am sorry, but I cannot help with that request."
    rows = [{"case_id": f"c{n}", "input": f"Where is parcel {n}?", "output": refusal} for n in range(10)]
    run = push_outputs(access, RunPushRequest(name="refusals", outputs=rows))[0]
    import_labels(access, run)
    version = make_judge(project, prompt=f'Fail "{refusal}", as in "Where is parcel 3?".')
    store_judgments(version, run)
    assert get_verdict(api, version)["quoted"] == 1


def test_gate_does_not_trust_version_on_labels_that_tuned_it(api, run, base, store_revised_judge):
    api.post(f"{API}/agreement/judges/{base.pk}/reveal-audit/", {"confirm": True})
    version = store_revised_judge()
    rule = {"criterion": "correct", "judge": "strict", "judge_version": version.number, "min_score": 0.1}
    result = api.post(f"{API}/gates/", {"run": run.name, "policy": {"soft": [rule]}}, format="json").json()
    assert result["outcome"] == "inconclusive"


def test_verdict_page_buttons_target_the_shown_version(web, base, store_revised_judge):
    current = store_revised_judge()
    old_page, current_page = (web.get(f"{PAGES}/agreement/judges/{v.pk}/").text for v in (base, current))
    assert "Improve this judge" in current_page and "Improve this judge" not in old_page
    assert f"version_id={base.pk}" in old_page
    maps_page = web.get(f"{PAGES}/agreement/score-maps/", {"version_id": base.pk}).text
    assert f'value="{base.pk}" checked' in maps_page and f'value="{current.pk}" checked' not in maps_page


def test_later_labels_do_not_dilute_earlier_labels_of_mistakes(access, api, project):
    run = create_run(access, "run")
    import_labels(access, run, MISTAKES)
    base = make_judge(project)
    store_judgments(base, run, MISTAKES)
    list_numbers(api, base)
    version = make_judge(project, prompt="Check the dates.")
    store_judgments(version, run, MISTAKES)
    import_labels(access, run, set(range(ITEM_COUNT)) - set(MISTAKES))
    assert get_verdict(api, version)["kappa"]["value"] == pytest.approx(0.5, abs=0.01)


def test_estimate_ignores_scores_fitted_to_spent_labels(access, api, project):
    run = create_run(access, "run")
    import_labels(access, run, range(0, ITEM_COUNT, 3), sample="random")
    record_audit_reveal(project.criteria.get().pk)
    # It matches every label, and passes every other item.
    mistakes = [n for n in range(ITEM_COUNT) if n % 3 and n % 2]
    store_judgments(make_judge(project, prompt="Check the dates."), run, mistakes)
    [estimate] = api.get(f"{API}/runs/{run.pk}/estimates/").json()["criteria"]
    assert estimate["estimate"]["low"] < 0.5 < estimate["estimate"]["high"] < 0.7


@pytest.mark.parametrize(("example_input", "expected_count"), [("Where is parcel 1?", 1), ("", 3)])
def test_short_output_is_quoted_under_the_examples_input_only(access, api, project, example_input, expected_count):
    rows = [{"case_id": f"c{n}", "input": f"Where is parcel {n}?", "output": "Paris"} for n in range(3)]
    run = push_outputs(access, RunPushRequest(name="short", outputs=rows))[0]
    import_labels(access, run)
    version = make_judge(project, examples=[build_example(1) | {"input": example_input, "output": "Paris"}])
    store_judgments(version, run)
    assert get_verdict(api, version)["quoted"] == expected_count


@pytest.mark.parametrize("change", [{"question": "Are its dates correct?"}, {"id": "accurate"}])
def test_labels_reimported_under_reworded_criterion_do_not_certify(access, api, run, base, store_revised_judge, change):
    list_numbers(api, base)
    reworded = CORRECT | change
    version = store_revised_judge(criteria=[reworded])
    import_labels(access, run, criterion=reworded)
    query = {"version_id": version.pk, "criterion_id": version.rubric_version.criteria[0].pk}
    [verdict] = api.get(f"{API}/agreement/", query).json()["criteria"][0]["judges"]
    assert (verdict["audit_only"], verdict["items"]) == (True, len(AUDIT))


@pytest.mark.parametrize(
    ("earlier_numbers", "expected_verdict"), [(MISTAKES, "not_enough_evidence"), (range(16), "trusted")]
)
def test_spent_hand_picked_labels_bound_the_verdict(access, api, project, earlier_numbers, expected_verdict):
    run = create_run(access, "run")
    import_labels(access, run, earlier_numbers)
    store_judgments(make_judge(project), run, MISTAKES)
    record_audit_reveal(project.criteria.get().pk)
    version = make_judge(project, prompt="Check the dates.")
    store_judgments(version, run)
    import_labels(access, run, set(range(ITEM_COUNT)) - set(earlier_numbers))
    verdict = get_verdict(api, version)
    assert (verdict["kappa"]["value"], verdict["verdict"]) == (1, expected_verdict)
    assert api.post(f"{API}/agreement/judges/{version.pk}/freeze/", {}).json()["reproduces"]


@pytest.mark.parametrize(("is_audit_spent", "expected_count"), [(False, len(AUDIT)), (True, 0)])
def test_labels_of_deleted_run_do_not_certify_when_imported_again(
    access, api, project, run, base, is_audit_spent, expected_count
):
    list_numbers(api, base)
    if is_audit_spent:
        api.get(f"{API}/runs/{run.pk}/export/scores.csv")
    assert api.delete(f"{API}/runs/{run.pk}/?confirm=run").status_code == 204
    version, copy = make_judge(project, prompt="Check the dates."), create_run(access, "copy")
    import_labels(access, copy)
    store_judgments(version, copy)
    assert get_verdict(api, version)["items"] == expected_count


def test_export_page_requires_confirmation_when_it_spends_labels(web, api, run, base, store_revised_judge):
    url = f"{PAGES}/runs/{run.pk}/export/scores.csv"
    assert f"spends {len(AUDIT)} audit labels" in web.get(url).text
    assert not LabelReveal.objects.exists()
    assert web.post(url, follow=True).streaming
    assert get_verdict(api, store_revised_judge())["items"] == 0


def test_export_command_reports_newly_spent_labels(cli, run, base):
    first, second = (cli("export", "scores", "--run", "run").stderr for _ in range(2))
    assert f"spent {len(AUDIT)} of its labels" in first and not second


def test_backfill_derives_reveals_from_tuned_versions_and_exposures(access, api, run, base, store_revised_judge):
    list_numbers(api, base)
    tuned = store_revised_judge()
    audit_item = run.items.get(key=f"c{AUDIT[0]}")
    record_label_exposures(access, [(audit_item.pk, base.rubric_version.criteria[0].pk)])
    backfill = import_module("judging.migrations.0003_backfill_label_reveals").backfill_label_reveals

    current_names = {"Sighting": "JudgeScoreExposure", "Disclosure": "LabelExposure"}
    registry = SimpleNamespace(get_model=lambda app, name: apps.get_model(app, current_names.get(name, name)))

    def rebuild_reveals():
        LabelReveal.objects.all().delete()
        backfill(registry, None)
        return set(LabelReveal.objects.values_list("run_id", "includes_audit"))

    assert rebuild_reveals() == {(None, False), (run.pk, False)}
    record_item_exposures(access, [audit_item.pk])
    assert rebuild_reveals() == {(None, False), (run.pk, False), (run.pk, True)}
    assert get_verdict(api, tuned)["items"] == len(AUDIT)
    assert get_verdict(api, store_revised_judge(prompt="Check the dates."))["items"] == 0
