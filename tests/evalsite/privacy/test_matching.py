"""Erasure of a case's text where it is stored under another id, or in a judge or a prompt."""

import pytest

from cases.models import Case, Output
from judging.lifecycle import start_judging
from model_calls.templating import PromptSpec
from prompts.library.services import store_prompt
from tests.judging.support import make_judge, run_judging
from tests.support.erasure import API, find_columns_containing

TASK = "Tell Zqname that the refund for order 88213 was declined after the fraud review."
OUTPUT = "Dear Zqname, your parcel is with the neighbour at 12 Zqelm Road, behind the green gate."


@pytest.fixture
def run(make_run):
    rows = [{"case_id": f"c{n}", "input": f"Question {n}", "output": f"Answer {n}"} for n in range(5)]
    return make_run(outputs=[{"case_id": "private", "input": TASK, "output": OUTPUT}, *rows], dataset="tasks")


@pytest.fixture
def erase_private(api, run):
    body = {"dataset_id": run.dataset_version.dataset_id, "case": "private", "confirm": "private"}
    return lambda **fields: api.post(f"{API}/erasures/", body | fields)


def test_erasure_follows_text_under_other_ids(make_run, erase_private):
    rows = [
        {"case_id": "same", "input": TASK.upper(), "output": "Done."},
        {"case_id": "forwarded", "input": f"Fwd: {OUTPUT} Please summarise.", "output": "Done."},
        {"case_id": "same-output", "input": "An unrelated task", "output": OUTPUT},
    ]
    run_judging(
        make_judge(Case.objects.first().dataset.project, model="demo"), make_run("other", rows, dataset="other")
    )

    assert erase_private().json()["copies"] == ["forwarded", "same"]

    assert find_columns_containing("Zqname") == find_columns_containing("ZQNAME") == set()
    assert Case.objects.get(key="same-output").input == "An unrelated task"
    assert Output.objects.filter(erased=False).count() == 5


def test_erasure_lists_but_keeps_cases_that_share_a_boilerplate_task(make_run, erase_private):
    make_run("other", [{"case_id": f"k{n}", "input": TASK, "output": "Done."} for n in range(4)], dataset="other")

    assert len(erase_private().json()["possible_matches"]) == 4
    assert Case.objects.get(erased=True).key == "private"


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": f"Be strict.\nThis one failed: {OUTPUT}"},
        *(
            {"examples": [{"criterion": "correct", "level": "pass", "output": "Fine."} | example]}
            for example in (
                {"output": OUTPUT[:66]},
                {"output": "Dear Zqname, your parcel is wi"},
                {"output": "[...] at 12 Zqelm Road, behind … gate."},
                {"reason": f"Unlike for: {TASK}"},
            )
        ),
    ],
)
def test_erasure_removes_quotations_from_a_judge_and_its_jobs(project, run, erase_private, fields):
    version = make_judge(project, model="demo", guidance="Check the dates.", **fields)
    start_judging(version, run)

    erase_private()

    version.refresh_from_db()
    assert find_columns_containing("Zq") == set()
    assert (version.erased, version.guidance) == (True, "Check the dates.")


def test_erasure_removes_a_short_task_from_the_middle_of_a_line(api, project, make_run):
    run = make_run(outputs=[{"case_id": "a", "input": "Call Zqname on 555 0199", "output": "Done."}])
    make_judge(project, prompt="Fail a request such as call Zqname on 555 0199 at once.")

    api.post(f"{API}/erasures/", {"dataset_id": run.dataset_version.dataset_id, "case": "a", "confirm": "a"})

    assert find_columns_containing("Zqname") == set()


def test_erasure_removes_a_pasted_task_from_a_generating_prompt(access, erase_private):
    prompt = store_prompt(access, PromptSpec.from_template("few-shot", f"For example: {TASK}\nNow: {{{{input}}}}"))

    erase_private()

    assert type(prompt).objects.get().spec.steps[0].template == "Now: {{input}}"


def test_paraphrases_are_listed_and_erased_only_when_selected(project, make_run, erase_private):
    paraphrase = "A customer called Zqname lost a refund to a suspicion of fraud."
    make_judge(project, guidance=f"Check the dates.\n{paraphrase}")
    make_run("other", [{"case_id": "k", "input": "Zqname lives in Zqelm.", "output": "Done."}], dataset="other")

    matches = erase_private().json()["possible_matches"]

    assert [match["location"] for match in matches] == [
        "guidance of the judge strict v1",
        "task of the case k in other",
    ]
    assert find_columns_containing(paraphrase)
    assert erase_private(also=["case-999999"]).status_code == 400
    assert erase_private(also=[match["id"] for match in matches]).status_code == 200
    assert find_columns_containing("Zq") == set()


def test_push_leaves_out_an_erased_case(api, erase_private):
    erase_private()
    outputs = [{"case_id": key, "output": f"Zq{key}"} for key in ("private", "c0", "c1")]

    response = api.post(f"{API}/runs/", {"name": "next", "dataset": "tasks", "outputs": outputs})

    assert response.status_code == 201
    assert "Left out 1 output" in response.text
    assert find_columns_containing("Zqprivate") == set()
    assert Output.objects.filter(run=response.json()["id"]).count() == 5


def test_erased_case_can_be_removed_from_its_dataset(api, run, erase_private):
    erase_private()

    response = api.post(f"{API}/datasets/{run.dataset_version.dataset_id}/versions/", {"remove": ["private"]})

    assert response.json()["cases"] == 5


def test_possible_match_in_the_holdout_has_no_excerpt(make_run, erase_private):
    cases = [{"id": "k", "input": "Zqname lives in Zqelm.", "split": "holdout"}]
    make_run("other", [{"case_id": "k", "output": "Done."}], cases, dataset="other")

    assert [match["excerpt"] for match in erase_private().json()["possible_matches"]] == [""]
