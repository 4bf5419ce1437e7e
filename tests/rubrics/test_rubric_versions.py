from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from cases.checks.spec import CaseSpec
from cases.datasets.versions import compute_case_digest
from evalcore.errors import InputError
from evalcore.rubric_spec import RubricSpec
from judging.services import save_judge
from judging.spec import JudgeSpec
from projects.access import ROLE_PERMISSIONS
from rubrics.drafts import apply_editor_command, create_blank_draft, parse_draft_form
from rubrics.starters import load_starter_rubrics
from tests.support.files import build_rubric

API = "/api/v1/projects/default/rubrics/"


def test_starter_rubrics_describe_every_level(api):
    starter_specs = api.get(f"{API}starters/").json()["results"]
    criteria = [criterion for starter in starter_specs for criterion in starter["criteria"]]
    assert {criterion["scale"] for criterion in criteria} == {"binary", "ordinal", "nominal", "pairwise"}
    assert all(level["description"] for criterion in criteria for level in criterion["levels"])


def test_save_rubric_creates_a_version_that_shares_unchanged_criteria(api):
    content = load_starter_rubrics()["summary-quality"].model_dump(mode="json")
    api.post(API, {"rubric": content})
    content["criteria"][1]["levels"][0]["description"] = "Beside the point."
    api.post(API, {"rubric": content})
    new, old = api.post(API, {"rubric": content}).json()["versions"]
    assert (new["number"], new["current"], old["current"]) == (2, True, False)
    assert [change["kind"] for change in new["changes"]] == ["unchanged", "changed", "unchanged"]
    shared = new["criterion_ids"].items() & old["criterion_ids"].items()
    assert {key for key, _ in shared} == {"faithful", "concision"}


def test_rubric_download_round_trips_to_the_same_version(api, web):
    levels = [{"value": "no", "description": "Zu förmlich:\nnein"}, {"value": "010"}]
    content = {"name": "ja/nein", "criteria": [{"id": "ok", "question": "?", "scale": "binary", "levels": levels}]}
    (version,) = api.post(API, {"rubric": content}).json()["versions"]
    file = SimpleUploadedFile("r.yaml", web.get(f"/p/default/rubrics/versions/{version['id']}.yaml").content)
    assert api.post(API, {"rubric": file}, format="multipart").json()["versions"] == [version]


def test_parse_draft_form_normalizes_crlf():
    assert (
        parse_draft_form({"criteria.0.id": "a", "criteria.0.question": "x\r\ny"})["criteria"][0]["question"] == "x\ny"
    )


def test_scale_command_replaces_only_default_levels():
    draft = create_blank_draft()
    criterion = draft["criteria"][0]
    criterion["scale"] = "binary"
    apply_editor_command(draft, "scale 0")
    criterion["levels"][0]["description"], criterion["scale"] = "Mine", "pairwise"
    apply_editor_command(draft, "scale 0")
    assert [level["value"] for level in criterion["levels"]] == ["fail", "pass"]


def test_apply_editor_command_edits_the_draft():
    draft = create_blank_draft()
    for command in ("add", "add-level 1", "remove-level 1 0", "up 1", "remove 1"):
        apply_editor_command(draft, command)
    assert [[level["value"] for level in each["levels"]] for each in draft["criteria"]] == [list("23456")]
    with pytest.raises(InputError):
        apply_editor_command(draft, "remove 7")


@pytest.mark.parametrize(
    ("levels", "names"),
    [([1, 2], ["1", "2"]), (["fail", "pass"], ["fail", "pass"]), ([False, {"value": True}], ["false", "true"])],
)
def test_save_rubric_accepts_scalar_levels(api, levels, names):
    criterion = {"id": "fine", "question": "Is it fine?", "scale": "binary", "levels": levels}
    stored = api.post(API, {"rubric": {"name": "short", "criteria": [criterion]}}).json()
    assert [level["value"] for level in stored["versions"][0]["spec"]["criteria"][0]["levels"]] == names


@pytest.mark.parametrize(("scale", "levels"), [("binary", ["Pass", "Fail"]), ("ordinal", ["good", "fair", "poor"])])
def test_save_rubric_rejects_levels_ordered_best_to_worst(api, scale, levels):
    criterion = {"id": "fine", "question": "Is it fine?", "scale": scale.title(), "levels": levels}
    rubric = {"name": "short", "description": None, "criteria": [criterion]}
    assert f"put {levels[-1]} first" in api.post(API, {"rubric": rubric}).text
    levels.reverse()
    assert api.post(API, {"rubric": rubric}).status_code == 201


def test_store_rubric_keeps_the_current_version_when_role_is_ci(access, project):
    def save_and_get_current_number(client, levels):
        judge = {"name": "strict", "model": "demo"}
        save_judge(client, JudgeSpec.parse(judge), RubricSpec.parse(build_rubric(tone=levels)))
        return project.rubrics.get().current.number

    ci = replace(access, role="ci", permissions=ROLE_PERMISSIONS["ci"])
    assert [
        save_and_get_current_number(ci, "1 2"),
        save_and_get_current_number(ci, "1 2 3"),
        save_and_get_current_number(access, "1 2 3 4"),
    ] == [1, 1, 3]
    # An editor's version becomes current even if CI stored it first. An older version does not.
    assert [
        save_and_get_current_number(ci, "1 2 3 4 5"),
        save_and_get_current_number(access, "1 2 3 4 5"),
        save_and_get_current_number(access, "1 2"),
    ] == [3, 4, 4]


def test_content_digests_match_the_released_values():
    spec = RubricSpec.parse(build_rubric(tone="1 2"))
    digests = spec.digest, spec.criteria[0].digest, compute_case_digest(CaseSpec(id="a", input="Why?"))
    assert [digest[:12] for digest in digests] == ["3c3b9c68c522", "bcd771b73a97", "7b0514bf0472"]
