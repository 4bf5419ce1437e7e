from datetime import timedelta

import pytest
from django.db.models import F

from cases.checks.spec import CaseSpec
from cases.datasets.forms import CaseEditor
from cases.datasets.selectors import set_privacy
from cases.datasets.services import add_failure_as_case, review_version
from cases.datasets.versions import DatasetVersionDraft, compute_case_digest, get_latest_version, load_case_specs
from cases.holdout import find_leaked_cases, open_holdout
from cases.models import Case, Dataset, DatasetReviewStatus, HoldoutAccess, Output, Privacy, Run
from tests.support.members import make_api_client

API = "/api/v1/projects/default/"
CASES = [
    {"id": "a", "input": "First", "assertions": [{"type": "contains", "value": "yes"}]},
    {"id": "b", "input": "Second"},
    {"id": "h", "input": "Secret task", "split": "holdout", "assertions": [{"type": "contains", "value": "yes"}]},
]
OUTPUTS = [{"case_id": case["id"], "output": "no"} for case in CASES]


@pytest.fixture
def dataset(make_run):
    return make_run("run", OUTPUTS, CASES).dataset_version.dataset


@pytest.fixture
def dataset_url(dataset):
    return f"{API}datasets/{dataset.id}/"


def build_form_data(case, **changes):
    """Return the POST data of the case's unedited form, updated with `changes`."""
    editor = CaseEditor(case, None)
    forms = [editor.form, editor.assertions.management_form, *editor.assertions]
    values = {field.html_name: field.value() for form in forms for field in form}
    submitted = {name: value for name, value in values.items() if value is not None and value is not False}
    return {name: str(value).replace("\n", "\r\n") for name, value in submitted.items()} | changes


def test_edit_creates_version_with_owner_review_state_and_diff(api, dataset_url, dataset):
    edit = {"cases": [{"id": "a", "input": "Reworded"}, {"id": "c", "input": "Third"}], "remove": ["b"]}

    version = api.post(dataset_url + "versions/", edit).json()

    assert (version["number"], version["owner"], version["review"]) == (2, "owner", "draft")
    diff = api.get(dataset_url + "versions/2/").json()["diff"]
    assert {c["case_id"]: c["change"] for c in diff["changes"]} == {"a": "changed", "b": "removed", "c": "added"}
    assert {"field": "input", "before": "First", "after": "Reworded"} in diff["changes"][0]["fields"]
    assert api.patch(dataset_url + "versions/2/", {"review": "approved"}).json()["review"] == "approved"
    assert Output.objects.get(key="a").case.input == "First"


def test_edit_returns_conflict_when_based_on_is_stale(api, dataset_url):
    api.post(dataset_url + "versions/", {"remove": ["a"], "based_on": 1})

    assert api.post(dataset_url + "versions/", {"remove": ["b"], "based_on": 1}).status_code == 409


def test_edit_creates_new_version_when_it_reverts_a_change(api, dataset_url, dataset):
    api.post(dataset_url + "versions/", {"remove": ["b"]})
    api.post(dataset_url + "versions/", {"cases": [CASES[1]]})

    assert (get_latest_version(dataset).number, get_latest_version(dataset).size) == (3, 3)


def test_holdout_is_hidden_until_opened_and_opening_is_audited(api, web, dataset_url, dataset, project):
    case_url = f"/p/default/datasets/{dataset.id}/cases/{Case.objects.get(key='h').id}/"
    assert [case["id"] for case in api.get(dataset_url + "cases/").json()["results"]] == ["a", "b"]
    assert b"Secret task" not in web.get(f"/p/default/datasets/{dataset.id}/").content
    assert web.get(case_url).status_code == 403
    assert api.post(dataset_url + "versions/", {"remove": ["h"]}).status_code == 403

    api.post(dataset_url + "holdout/")

    assert len(api.get(dataset_url + "cases/").json()["results"]) == 3
    assert project.audit_events.filter(action="holdout.opened").count() == 1
    assert web.get(case_url).status_code == 403
    web.post(f"/p/default/datasets/{dataset.id}/holdout/")
    assert b"Secret task" in web.get(case_url).content


def test_holdout_access_does_not_apply_to_other_users(api, dataset_url, member):
    api.post(dataset_url + "holdout/")

    assert len(make_api_client(member("editor")).get(dataset_url + "cases/").json()["results"]) == 2


def test_holdout_access_expires_after_one_hour(api, dataset_url):
    api.post(dataset_url + "holdout/")
    HoldoutAccess.objects.update(at=F("at") - timedelta(minutes=61))

    assert len(api.get(dataset_url + "cases/").json()["results"]) == 2


def test_api_reports_holdout_uses_and_duplicates(api, dataset_url, make_run):
    make_run("again", OUTPUTS, CASES)
    make_run("elsewhere", [{"case_id": "x", "input": " secret  TASK", "output": ""}])

    assert api.get(dataset_url).json()["holdout_uses"] == 2
    assert api.get(dataset_url + "versions/1/").json()["holdout_duplicates"] == 1


def test_holdout_uses_include_deleted_runs_and_unfinished_generations(access, api, dataset_url, dataset):
    assert api.delete(f"{API}runs/{Run.objects.get().id}/?confirm=run").status_code == 204
    plan = {"model": "demo", "dataset": dataset.name, "variants": [{"id": "v", "prompt": "{{input}}"}]}
    for split in ("dev", "holdout"):
        assert api.post(API + "generations/", plan | {"split": split}).status_code == 202

    assert api.get(dataset_url).json()["holdout_uses"] == 2


def test_score_pages_show_holdout_uses(web, dataset, make_run):
    make_run("again", OUTPUTS, CASES)

    for page in ("", "runs/", f"prompts/history/{dataset.id}/"):
        assert "used 2 times" in web.get(f"/p/default/{page}").text


def test_find_leaked_cases_ignores_key_order_case_and_spacing(make_run):
    cases = [
        {"id": "d", "brief": {"event": "Café opens\ntoday", "Tone": "calm"}},
        {"id": "h", "brief": {"tone": " calm", "event": "cafe\u0301 opens today"}, "split": "holdout"},
    ]
    run = make_run("run", [{"case_id": "d", "output": ""}], cases)

    assert [case.key for case in find_leaked_cases(run.dataset_version)] == ["h"]


def test_case_search_matches_brief(api, make_run):
    cases = [{"id": "a", "brief": {"event": "Gate change"}}, {"id": "b", "input": "Refund"}]
    dataset_id = make_run("run", [{"case_id": "a", "output": ""}], cases).dataset_version.dataset_id

    def search_ids(text):
        return [c["id"] for c in api.get(f"{API}datasets/{dataset_id}/cases/?search={text}").json()["results"]]

    assert (search_ids("gate"), search_ids("null")) == (["a"], [])


def test_failure_copy_rejects_holdout_case(api, dataset_url):
    api.post(dataset_url + "holdout/")

    assert api.post(f"{API}outputs/{Output.objects.get(key='h').id}/keep/").status_code == 400
    assert Case.objects.filter(input="Secret task").count() == 1


def test_failure_copy_is_idempotent(web, dataset):
    copy_url = f"/p/default/runs/outputs/{Output.objects.get(key='a').id}/keep/"

    web.post(copy_url)
    web.post(copy_url)

    version = get_latest_version(Dataset.objects.get(name="regressions"))
    (case,) = load_case_specs(version)
    assert (version.number, case.input, case.split, case.assertions) == (1, "First", "dev", CASES[0]["assertions"])


def test_failure_copy_inherits_source_privacy(api, dataset_url):
    api.patch(dataset_url, {"privacy": "restricted"})

    copied = api.post(f"{API}outputs/{Output.objects.get(key='a').id}/keep/").json()

    assert Dataset.objects.get(pk=copied["dataset_id"]).privacy == "restricted"


def test_set_privacy_requires_owner_when_dataset_is_restricted(api, dataset_url, member):
    editor = make_api_client(member("editor"))

    assert editor.patch(dataset_url, {"privacy": "restricted"}).status_code == 200
    assert editor.patch(dataset_url, {"privacy": "public"}).status_code == 403
    assert api.patch(dataset_url, {"privacy": "public"}).status_code == 200


@pytest.mark.parametrize(
    "content",
    [
        {"brief": {"event": "At 10:30", "action": "Open"}, "constraints": {"allowed_numbers": [], "max_body_chars": 0}},
        {"brief": {"facts": [1, 2], "note": "two\nlines"}, "constraints": {}},
        {"input": " two\nlines ", "assertions": [{"type": "json_schema", "value": {"type": "object"}, "id": "s"}]},
        {"input": "x", "assertions": [{"type": "equals", "value": "X", "case_sensitive": True}, {"type": "json"}]},
    ],
)
def test_case_form_preserves_unedited_fields(web, make_run, content):
    version = make_run("run", [{"case_id": "k", "output": ""}], [{"id": "k", **content}]).dataset_version
    case = version.cases.get()

    response = web.post(
        f"/p/default/datasets/{version.dataset_id}/cases/{case.id}/", build_form_data(case, category="new")
    )

    assert response.status_code == 302
    (before,), (after,) = load_case_specs(version), load_case_specs(get_latest_version(version.dataset))
    assert compute_case_digest(after) == compute_case_digest(before.model_copy(update={"category": "new"}))


def test_case_form_keeps_input_when_invalid(web, dataset):
    fields = {"id": "n", "split": "dev", "input": "Long work", "form-0-type": "regex", "form-0-value": "("}

    response = web.post(f"/p/default/datasets/{dataset.id}/cases/new/", build_form_data(None, **fields))

    assert response.status_code == 400
    assert b"Long work" in response.content
    assert get_latest_version(dataset).number == 1


def test_holdout_access_of_session_does_not_apply_to_tokens(access, api, dataset_url, dataset):
    open_holdout(access, dataset)

    assert len(api.get(dataset_url + "cases/").json()["results"]) == 2


def test_proposed_version_is_latest_only_when_approved(access, api, dataset_url, dataset):
    body = {"name": "branch", "outputs": OUTPUTS[:1], "cases": CASES[:1], "dataset": dataset.name}
    assert make_api_client(access, "ci").post("/api/v1/projects/default/runs/", body).json()["dataset_version"] == 2
    latest = [get_latest_version(dataset).number]
    for review in (DatasetReviewStatus.APPROVED, DatasetReviewStatus.REJECTED):
        review_version(access, dataset.versions.get(number=2), review)
        latest.append(get_latest_version(dataset).number)

    assert latest == [1, 2, 1]


def test_set_privacy_restricts_copied_failures(access, dataset):
    copied = add_failure_as_case(access, Output.objects.get(key="a"))[0].dataset
    set_privacy(access, dataset, Privacy.RESTRICTED)

    assert Dataset.objects.get(pk=copied.pk).privacy == Privacy.RESTRICTED


def test_edited_version_has_digest_and_order_of_equivalent_push(api, dataset_url, dataset):
    changed = CASES[0] | {"input": "Reworded"}
    api.post(dataset_url + "versions/", {"cases": [changed]})
    version, specs = get_latest_version(dataset), [CaseSpec.parse(case) for case in (changed, *CASES[1:])]

    assert version.digest == DatasetVersionDraft(dataset.project, dataset.name, specs).digest
    assert (load_case_specs(version), version.holdout_size) == ([CaseSpec(**dict(spec)) for spec in specs], 1)
