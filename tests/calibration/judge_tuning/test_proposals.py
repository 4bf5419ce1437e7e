"""The mechanics, against a stand-in for the provider. Nothing here shows that a real judge would gain."""

import json
import re

import pytest

from cases.models import Case, Dataset, Privacy, Split
from cases.splits import is_audit_case
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import Judge
from model_calls.models import Call
from tests.calibration.estimates.support import API
from tests.judging.support import CORRECT, build_rubric, get_output_number, make_judge, run_judging
from tests.labeling.support import make_queue

SIZE = 60
GUIDANCE = "An answer with an odd number is wrong."
AUDIT = {n for n in range(SIZE) if is_audit_case(f"c{n}")}


def get_true_level(number):
    return "fail" if number % 2 else "pass"


def build_model_response(request):
    """It passes nearly everything, until its prompt holds the guidance."""
    if "guidance" in request.schema["properties"]:
        return {"guidance": GUIDANCE}
    number = get_output_number(request)
    return request.build_verdict(get_true_level(number) if GUIDANCE in request.system or number % 5 == 0 else "pass")


def label_and_judge_run(access, run, labelled=SIZE, **spec):
    labels = [
        {"output_id": f"c{n}", "criterion": "correct", "rater": "ann", "score": get_true_level(n), "note": f"Note {n}."}
        for n in range(labelled)
    ]
    import_file(access, FileImport(kind="labels", run=run.name, file=labels, rubric=build_rubric(CORRECT)))
    version = make_judge(access.project, **spec)
    run_judging(version, run)
    return version


@pytest.fixture
def base(transactional_db, access, make_run, standin):
    standin.answer = build_model_response
    version = label_and_judge_run(access, make_run("run", SIZE))
    standin.requests.clear()
    return version


@pytest.fixture
def improve(cli):
    return lambda *arguments: json.loads(cli("improve", *arguments or ("--judge", "strict"), "--json").stdout)


def extract_numbers(text):
    return {int(number) for number in re.findall(r"(?:Answer|Question|Note) (\d+)", text)}


def test_proposal_uses_only_tune_split_and_requires_acceptance(base, improve, standin, web):
    Case.objects.filter(key__in=[f"c{n}" for n in range(20)]).update(split=Split.HOLDOUT)
    proposal = improve()
    drafting, *judging = standin.requests
    tuning_numbers = extract_numbers(drafting.user).union(*(extract_numbers(request.system) for request in judging))
    assert tuning_numbers and all(n >= 20 and n % 2 and n not in AUDIT for n in tuning_numbers)
    assert "Note" in drafting.user and len(extract_numbers(judging[0].system)) == 4
    assert {get_output_number(request) for request in judging} == AUDIT
    assert not any("Note" in request.user for request in judging)

    (result,) = proposal["results"]
    assert (proposal["state"], proposal["tries"], result["outcome"]) == ("ready", 1, "better")
    assert (result["after"]["value"], result["after"]["n"]) == (1, len(AUDIT))
    assert GUIDANCE in "".join(span["text"] for span in proposal["diff"] if span["kind"] == "added")
    assert not Call.objects.filter(job__kind="guidance").exclude(request__isnull=True, reply="").exists()
    assert Judge.objects.get().current == base

    web.post(f"/p/default/judges/proposals/{proposal['id']}/", {"accept": "true"})
    current = Judge.objects.get().current
    assert (current.number, current.tuned) == (2, True)


def test_proposal_counts_attempts_and_rejects_stale_acceptance(base, improve, cli, api, web):
    first, second = improve(), improve("--judge", "strict", "--examples", 2)
    assert (first["tries"], second["tries"]) == (1, 2)
    assert "2 tries have been made" in web.get(f"/p/default/judges/proposals/{first['id']}/").text
    assert improve("--accept", second["id"])["state"] == "accepted"
    stale = cli("improve", "--accept", first["id"])
    assert stale.exit_code == 2 and "has changed since" in stale.stderr
    assert improve("--reject", first["id"])["state"] == "rejected"
    assert [each["state"] for each in api.get(f"{API}/proposals/").json()["results"]] == ["accepted", "rejected"]


def test_proposal_stores_no_version_when_draft_is_refused(base, cli, standin):
    standin.fault = lambda request: "refusal"
    result = cli("improve", "--judge", "strict")
    assert result.exit_code == 4 and "refused" in result.stderr
    assert Judge.objects.get().versions.count() == 1


def test_proposal_sends_no_restricted_text_to_external_model(base, api, standin):
    Dataset.objects.update(privacy=Privacy.RESTRICTED)
    assert api.post(f"{API}/proposals/", {"judge": "strict"}).status_code == 400
    assert not standin.requests


def test_proposal_acceptance_conflicts_when_still_drafting(base, api):
    started = api.post(f"{API}/proposals/", {"judge": "strict"})
    assert (started.status_code, started.json()["state"]) == (202, "drafting")
    assert api.post(started["Location"] + "decision/", {"accept": True}).status_code == 409


def test_proposal_is_marked_simulated_when_model_is_demo(transactional_db, access, make_run, cli):
    label_and_judge_run(access, make_run("run", SIZE), model="demo")
    stdout = cli("improve", "--judge", "strict").stdout
    assert "ready (simulated)" in stdout and "Simulated guidance" in stdout


def test_proposal_excludes_queued_items_and_stays_out_of_estimates(
    access, make_run, standin, api, improve, transactional_db
):
    standin.answer = build_model_response
    run = make_run("run", SIZE)
    label_and_judge_run(access, run, labelled=50)
    queued = make_queue(access, run, "correct", size=25).items.values_list("item", flat=True)
    improve()
    assert not set(queued) & set(access.project.judgeproposals.get().tuning_item_ids)
    (estimate,) = api.get(f"{API}/runs/{run.pk}/estimates/").json()["criteria"]
    assert [each["version"] for each in estimate["judges"]] == [1]


def test_proposal_fails_when_its_version_scores_no_audit_item(base, api, web, cli, standin):
    standin.fault = lambda request: "refusal" if GUIDANCE in request.system else None
    result = cli("improve", "--judge", "strict", "--json")
    proposal = json.loads(result.stdout)
    assert (result.exit_code, proposal["state"]) == (4, "failed")
    assert f"0 of {len(AUDIT)} audit items" in proposal["reason"]
    assert "Accept v2" not in web.get(f"/p/default/judges/proposals/{proposal['id']}/").text
    assert api.post(f"{API}/proposals/{proposal['id']}/decision/", {"accept": True}).status_code == 409


def test_leaderboard_omits_rejected_version(base, improve, api, web):
    def list_versions():
        return sorted(each["version"] for each in api.get(f"{API}/agreement/").json()["criteria"][0]["judges"])

    proposal = improve()
    assert list_versions() == [1, 2]
    improve("--reject", proposal["id"])
    assert list_versions() == [1] and "strict v2" not in web.get("/p/default/agreement/").text


def test_proposal_is_refused_when_audit_labels_are_spent(base, api):
    api.post(f"{API}/agreement/judges/{base.pk}/reveal-audit/", {"confirm": True})
    assert "revealed or exported" in api.post(f"{API}/proposals/", {"judge": "strict"}).text
