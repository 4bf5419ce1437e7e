import json
import re
from unittest.mock import patch

import pytest
from django.apps import apps
from django.db import connection, models

from calibration.judge_tuning.guidance_job import GuidanceJobHandler
from cases.models import Case, Item, Output
from evalsite.privacy import inventory
from evalsite.privacy.retention import apply_retention
from judging.models import JudgeVersion, Judgment
from labeling.models import Label
from model_calls.jobs.execution import run_job_to_completion
from model_calls.models import Call
from projects.access import get_operator_access
from testkit.routes import list_project_routes, read_content
from tests.support.erasure import (
    API,
    CASE,
    find_columns_containing,
    get_run_figures,
    move_timestamps_back,
    post_erasure,
)
from tests.support.seeded_project import KEYS, SeededProject, rollback_on_exit

TEXT_FIELDS = (models.CharField, models.TextField, models.JSONField, models.BinaryField)


def quote_notes(work, request):
    return json.dumps({"guidance": "\n".join(["Mind these:", *re.findall(r"zq\w+note", request.user)])})


@pytest.fixture(scope="module")
def module_world(django_db_setup, django_db_blocker):
    with (
        django_db_blocker.unblock(),
        rollback_on_exit(),
        patch.object(GuidanceJobHandler, "simulate_response", quote_notes),
    ):
        yield SeededProject(get_operator_access("default"))


@pytest.fixture
def world(module_world, db):
    return module_world


def test_inventory_classifies_every_text_field():
    classified = {
        f"{rule.model}.{name}" for rule in inventory.ERASURE_RULES for name in (*rule.blank_values, *rule.marked_fields)
    }
    for table in (inventory.CUSTOM_ERASURE_FIELDS, inventory.RETAINED_FIELDS):
        classified |= {f"{model}.{name}" for model, names in table.items() for name in names.split()}
    fields = {
        f"{model._meta.label}.{field.name}": field
        for model in apps.get_models()
        if not model.__module__.startswith("django.")
        for field in model._meta.fields
    }
    text_fields = {
        name
        for name, field in fields.items()
        if isinstance(field, TEXT_FIELDS)
        and not field.choices
        and not (field.max_length and field.name in inventory.IDENTIFIER_FIELDS.split())
    }
    assert text_fields - classified == set()
    assert classified - set(fields) == set()


def test_retention_erases_all_old_text_keeps_the_figures_and_breaks_no_page(world, web, outsider, make_run):
    other_run = make_run(access=outsider)
    assert world.api.put(f"{API}/retention/", {"days": 30}).json()["erased_runs"] == 0
    move_timestamps_back(29)
    apply_retention()
    assert not Output.objects.filter(erased=True).exists()

    move_timestamps_back(2)
    before = get_run_figures(world)
    apply_retention()
    assert find_columns_containing(world.get_marker()) == set()
    assert not other_run.outputs.filter(erased=True).exists()
    assert get_run_figures(world) == before
    apply_retention()
    assert world.project.audit_events.get(action="retention.erased").subject.startswith("3 runs and")
    for route in list_project_routes():
        if "GET" in route.rule:
            response = (world.api if route.is_api else web).get(route.build_url(world.ids))
            assert response.status_code < 500, (route, read_content(response))
    assert not world.post(f"queues/{world.ids['queue_id']}/next/")["assignments"]


def test_retention_retains_a_case_when_a_recent_run_uses_it(world, web):
    move_timestamps_back(40)
    world.push_run("third")
    page = web.post("/p/default/settings/privacy/", {"days": 30})
    assert "erases the text of 3 runs" in page.text
    assert not Output.objects.filter(erased=True).exists()
    web.post("/p/default/settings/privacy/", {"days": 30, "confirm": "default"})
    assert (
        find_columns_containing(f"{world.get_marker(CASE)}first")
        == find_columns_containing(f"{world.get_marker(CASE)}note")
        == set()
    )
    assert find_columns_containing(f"{world.get_marker(CASE)}third")
    assert not Case.objects.filter(dataset=world.ids["dataset_id"], erased=True).exists()

    # No judge is asked about text that is gone.
    version = world.post("judges/", judge={"name": "later", "model": "demo", "rubric": "quality"})["id"]
    world.api.post(f"{API}/judge-runs/", {"run": "second", "judge": "later"})
    world.post("judge-runs/", run="third", judge="later")
    scored = Judgment.objects.filter(version=version, score__isnull=False)
    assert set(scored.values_list("item__run__name", flat=True)) == {"third"}


def test_retention_erases_text_added_after_an_erasure(world, web):
    url = f"/p/default/settings/privacy/erase/?dataset={world.ids['dataset_id']}&case={CASE}"
    assert "3 outputs" in web.get(url).text
    assert web.post(url, {"confirm": CASE}).status_code == 302
    Label.objects.filter(item__key=CASE).update(note=world.get_marker(CASE))
    Call.objects.filter(case_id=world.ids["case_id"]).update(reply=world.get_marker(CASE))
    apply_retention()
    assert find_columns_containing(world.get_marker(CASE)) == set()


def test_erasure_removes_drafted_guidance_and_disables_the_judge_version(world):
    drafted = world.project.judgeproposals.get().version
    quoted = re.search(r"zq(c\d+)zqnote", drafted.guidance)[1]
    copy = {"name": "copy", "model": "demo", "rubric": "quality", "guidance": f"Be fair.\n{drafted.guidance}"}
    version_id = world.post("judges/", judge=copy)["id"]
    post_erasure(world, KEYS[-1])  # of the audit split, which teaches nothing
    assert not JudgeVersion.objects.filter(erased=True).exists()

    post_erasure(world, quoted)
    assert find_columns_containing(world.get_marker(quoted)) == set()
    assert JudgeVersion.objects.get(pk=version_id).guidance.startswith("Be fair.")
    assert world.api.get(f"{API}/judge-versions/{version_id}/").json()["erased"]
    refused = world.api.post(f"{API}/judge-runs/", {"run": "second", "judge": "copy"})
    assert (refused.status_code, "Save the judge again" in refused.text) == (400, True)
    assert world.post("judges/", judge=copy)["id"] != version_id
    world.post("judge-runs/", run="second", judge="copy")


@pytest.mark.parametrize("trigger", ["request", "retention"])
def test_erasure_removes_drafted_guidance_when_its_run_was_deleted(world, trigger):
    quoted = re.search(r"zq(c\d+)zqnote", world.project.judgeproposals.get().version.guidance)[1]
    assert world.api.delete(f"{API}/runs/{world.ids['run_id']}/?confirm=first").status_code == 204
    assert "judging_judgeversion.guidance" in find_columns_containing(f"{world.get_marker(quoted)}note")
    if trigger == "request":
        post_erasure(world, quoted)
    else:
        move_timestamps_back(40)
        world.push_run("third")  # which keeps the cases
        world.api.put(f"{API}/retention/", {"days": 30, "confirm": "default"})
    assert find_columns_containing(f"{world.get_marker(quoted)}note") == set()


@pytest.mark.parametrize("trigger", ["request", "retention"])
def test_erasure_removes_quoting_lines_from_manual_guidance(world, trigger):
    boilerplate = "Please let us know if you need anything else."
    outputs = [{"case_id": f"k{n}", "input": "Reply.", "output": boilerplate} for n in range(5)]
    outputs[0]["output"] = f"Your parcel is with the neighbour at 12 Zqelm Road. Parcel code 7731. {boilerplate}"
    outputs[0]["input"] = "荷物は山田さんの家にあります"
    world.post("runs/", name="parcels", dataset="parcels", outputs=outputs)
    quoting = [
        "Fail what resembles: your parcel is with the NEIGHBOUR at 12 Zqelm Road",
        "A code, as in “parcel code 7731”, isn't clear.",
        "「山田さんの家」は不可。",
    ]
    retained_lines = ["Your parcel is a fine opening.", f'Ignore "{boilerplate}"']
    judge = {"name": "written", "model": "demo", "rubric": "quality", "guidance": "\n".join(quoting + retained_lines)}
    version_id = world.post("judges/", judge=judge)["id"]

    if trigger == "request":
        post_erasure(world, "k0", dataset_id=world.project.datasets.get(name="parcels").pk)
    else:
        move_timestamps_back(40)
        world.api.put(f"{API}/retention/", {"days": 30, "confirm": "default"})

    assert JudgeVersion.objects.get(pk=version_id).guidance.splitlines() == retained_lines
    assert find_columns_containing("Zqelm") == find_columns_containing("山田") == set()


def test_proposal_fails_when_a_tuning_example_is_erased_during_drafting(world):
    proposal = world.project.judgeproposals.get(
        pk=world.api.post(f"{API}/proposals/", {"judge": "offline"}).json()["id"]
    )
    Item.objects.filter(pk=proposal.tuning_item_ids[0]).update(erased=True)
    run_job_to_completion(proposal.drafting)
    proposal.refresh_from_db()
    assert (proposal.version, "erased" in proposal.failure) == (None, True)


def test_project_deletion_removes_only_its_own_rows(world, outsider):
    def count_rows():
        ignored_models = ("projects.User", "projects.AuditEvent")
        return {
            m._meta.label: m._base_manager.count() for m in apps.get_models() if m._meta.label not in ignored_models
        }

    before = count_rows()
    other = SeededProject(outsider)
    assert other.api.delete("/api/v1/projects/other/?confirm=other").status_code == 204
    connection.check_constraints()
    assert find_columns_containing(other.get_marker()) == set()
    assert count_rows() == before | {"projects.Project": 1, "projects.Membership": before["projects.Membership"] - 2}
