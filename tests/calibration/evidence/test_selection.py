"""Wherever an item can drop out of a figure, drop exactly the judge's mistakes, and expect no false result.

The simulated judge passes every garbled output and is right on the rest. People would score the run 60%,
the judge scores it 85%, and their kappa is 0.42.
"""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from calibration.agreement.frozen_verdicts import build_frozen_verdict_detail, create_frozen_verdict
from calibration.agreement.label_requests import AdditionalLabelsRequest, queue_additional_labels
from calibration.agreement.query_scope import AgreementScope
from calibration.agreement.selectors import compute_stored_verdict
from calibration.escalations.partition import decide_items
from calibration.estimates.estimators import estimate_criterion
from calibration.estimates.selectors import estimate_run, load_criterion_data
from calibration.sampling_plans.services import PlanGoal, draw_round, start_plan
from cases.exposures import record_item_exposures
from evalcore.stats.corrected_mean import estimate_corrected_mean
from evalcore.stats.features import build_features
from evalcore.stats.round_weights import SamplingRound, build_weighted_sample
from labeling.assignments.leases import lease_assignments
from labeling.assignments.submissions import LabelSubmission, SkipSubmission, store_skip, store_submission
from labeling.models import Label, Rater
from labeling.queues.sampling import QueueRequest, sample_queue
from labeling.queues.services import QueueUpdate, apply_queue_update, delete_queue, withdraw_erased_items
from rubrics.services import store_rubric
from tests.labeling.support import reword_criterion
from tests.support.scored_dataset import ScoredDataset, build_score_rows

API = "/api/v1/projects/default"
TRUE_SCORE = 0.6


@dataclass
class Scenario:
    access: object
    name: str = "run"
    size: int = 240
    judge_on_garbled: str | None = "pass"

    def __post_init__(self):
        rank = np.random.default_rng(0).permutation(self.size) / self.size
        self.human_labels = ["pass" if value < TRUE_SCORE else "fail" for value in rank]
        self.garbled = rank >= 0.75
        judge = [
            self.judge_on_garbled if bad else level for bad, level in zip(self.garbled, self.human_labels, strict=True)
        ]
        self.dataset = ScoredDataset(
            {}, {"judge": judge}, input=[f"Question {n} of {self.name}" for n in range(self.size)]
        )
        self.version = self.dataset.store_run(self.access, self.name)
        self.run, self.criterion = self.dataset.run, self.access.project.criteria.get()
        self.items = {item.pk: item for item in self.run.items.order_by("pk")}
        self.index = {pk: int(item.key[1:]) for pk, item in self.items.items()}
        self.garbled_ids = [pk for pk, index in self.index.items() if self.garbled[index]]

    def create_queue(self, size=100, seed=1, **options):
        plan = QueueRequest(runs=[self.name], rubric="quality", size=size, seed=seed, **options)
        return sample_queue(self.access, plan)

    def import_labels(self, flags, **options):
        levels = [level if flag else None for level, flag in zip(self.human_labels, flags, strict=True)]
        self.dataset.import_rows(self.access, "labels", build_score_rows(levels, rater="imported"), **options)

    def label_queue(self, queue, on_garbled="label", access=None, limit=None):
        """`on_garbled` is label, skip, bypass (leave it leased) or not_applicable."""
        access, handled = access or self.access, []
        rater, _ = Rater.objects.get_or_create(project=access.project, user=access.user, name=access.user.username)
        # Bypassed assignments count against the rater's lease limit, and so would the rest of a batch.
        batch_size = 1 if limit or on_garbled == "bypass" else 20
        while len(handled) != limit and (assignments := lease_assignments(queue, rater, batch_size, handled)):
            for assignment in assignments:
                handled.append(assignment.pk)
                index = self.index[assignment.queue_item.item_id]
                action = on_garbled if self.garbled[index] else "label"
                if action == "skip":
                    store_skip(access, assignment.pk, SkipSubmission(reason="Garbled"))
                elif action != "bypass":
                    scores = {"good": self.human_labels[index] if action == "label" else None}
                    store_submission(
                        access, assignment.pk, LabelSubmission(rubric_version_id=queue.rubric_version_id, scores=scores)
                    )

    def erase_garbled(self):
        self.run.items.filter(pk__in=self.garbled_ids).update(erased=True)
        withdraw_erased_items(self.access.project)

    def get_verdict(self, random_only=True):
        return compute_stored_verdict(self.access.project, self.version.pk, self.criterion.pk, random_only=random_only)

    def get_estimate(self):
        return estimate_criterion(load_criterion_data(self.run, self.criterion))


@pytest.fixture
def scenario(access):
    return Scenario(access)


def skip_garbled(scenario):
    scenario.label_queue(scenario.create_queue(), "skip")


def leave_garbled_leased(scenario):
    scenario.label_queue(scenario.create_queue(), "bypass")


def expose_garbled(scenario):
    record_item_exposures(scenario.access, scenario.garbled_ids)
    scenario.label_queue(scenario.create_queue())


def erase_garbled_after_draw(scenario):
    queue = scenario.create_queue()
    scenario.erase_garbled()
    scenario.label_queue(queue)


def import_garbled_as_not_blind(scenario):
    rows = build_score_rows(scenario.human_labels, rater="imported")
    rows = [row | {"blind": not bad} for row, bad in zip(rows, scenario.garbled, strict=True)]
    scenario.dataset.import_rows(scenario.access, "labels", rows)


def label_garbled_before_queue(scenario):
    scenario.import_labels(scenario.garbled)
    scenario.label_queue(scenario.create_queue())


def label_garbled_before_plan(scenario):
    scenario.import_labels(scenario.garbled)
    plan = start_plan(scenario.access, scenario.run, PlanGoal(labels=100, seed=1))
    scenario.label_queue(plan.rounds.get())
    draw_round(scenario.access, plan)
    scenario.label_queue(plan.rounds.latest("pk"))


def label_garbled_before_label_more(scenario):
    scenario.import_labels(scenario.garbled)
    scenario.label_queue(queue_additional_labels(scenario.access, scenario.version, AdditionalLabelsRequest(count=100)))


def queue_garbled_before_label_more(scenario):
    scenario.create_queue(size=0, item_ids=scenario.garbled_ids)
    scenario.label_queue(queue_additional_labels(scenario.access, scenario.version, AdditionalLabelsRequest(count=100)))


def import_others_into_waiting_queue(scenario):
    queue = scenario.create_queue()
    scenario.label_queue(queue, limit=20)
    scenario.import_labels(~scenario.garbled)


def import_others_and_delete_queue(scenario):
    queue = scenario.create_queue()
    scenario.import_labels(~scenario.garbled)
    delete_queue(scenario.access, queue)


def import_others_without_draw(scenario):
    scenario.import_labels(~scenario.garbled)


def relabel_garbled_after_exposure(scenario):
    scenario.label_queue(scenario.create_queue())
    record_item_exposures(scenario.access, scenario.garbled_ids)
    Label.objects.bulk_create(
        Label(item=label.item, criterion=label.criterion, rater=label.rater, score=1, blind=False)
        for label in Label.objects.filter(item__in=scenario.garbled_ids)
    )
    rows = [
        row | {"ruling": True, "blind": False} for row in build_score_rows(["pass"] * scenario.size, rater="ruling")
    ]
    scenario.dataset.import_rows(scenario.access, "labels", rows)


@pytest.fixture(autouse=True)
def fixed_draw_seed(monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda bit_count: 1)


def assert_no_false_result(scenario):
    assert scenario.get_verdict().verdict != "trusted"
    result = scenario.get_estimate()
    assert result.basis == "raw" or result.estimate.low <= TRUE_SCORE <= result.estimate.high


@pytest.mark.parametrize(
    "lose_items",
    [skip_garbled, leave_garbled_leased, expose_garbled, erase_garbled_after_draw, import_garbled_as_not_blind],
)
def test_lost_items_stay_in_the_denominator(scenario, lose_items):
    lose_items(scenario)

    assert_no_false_result(scenario)
    verdict = scenario.get_verdict(random_only=False)
    assert (verdict.verdict, verdict.kappa.value) == ("not_enough_evidence", 1)
    assert verdict.missing / (verdict.missing + verdict.items) == pytest.approx(0.25, abs=0.08)
    assert scenario.get_estimate().basis == "corrected"


@pytest.mark.parametrize(
    "select_items",
    [
        label_garbled_before_queue,
        label_garbled_before_plan,
        label_garbled_before_label_more,
        queue_garbled_before_label_more,
        relabel_garbled_after_exposure,
    ],
)
def test_chosen_items_do_not_bias_the_random_sample(scenario, select_items):
    select_items(scenario)

    assert_no_false_result(scenario)
    assert scenario.get_verdict().kappa.value == pytest.approx(0.42, abs=0.13)


@pytest.mark.parametrize(
    "import_labels", [import_others_into_waiting_queue, import_others_and_delete_queue, import_others_without_draw]
)
def test_chosen_imports_do_not_become_a_random_sample(scenario, import_labels):
    import_labels(scenario)

    assert_no_false_result(scenario)
    assert scenario.get_verdict().items < 30


@pytest.mark.parametrize("judgment", ["", None], ids=["error", "not judged"])
def test_judge_without_scores_on_bad_outputs_is_not_trusted(access, judgment):
    scenario = Scenario(access, judge_on_garbled=judgment)
    scenario.label_queue(scenario.create_queue())

    assert_no_false_result(scenario)


def test_picked_labels_do_not_outvote_the_random_sample(scenario):
    scenario.label_queue(scenario.create_queue(size=40))
    scenario.import_labels(~scenario.garbled)

    verdict = scenario.get_verdict(random_only=False)
    assert verdict.deciding_low > 0.6 and verdict.verdict == "not_enough_evidence"
    assert build_frozen_verdict_detail(
        create_frozen_verdict(scenario.access, scenario.version, AgreementScope())
    ).reproduces


def label_picked_items(scenario, random_count=0):
    item_ids = [pk for pk in scenario.items if pk not in scenario.garbled_ids]
    scenario.label_queue(scenario.create_queue(size=random_count, item_ids=item_ids[:90]))


@pytest.mark.parametrize("random_count", [0, 10])
def test_picked_labels_do_not_earn_trust(scenario, random_count):
    label_picked_items(scenario, random_count)

    verdict = scenario.get_verdict(random_only=False)
    assert verdict.deciding_low > 0.6 and verdict.verdict == "not_enough_evidence"
    assert "hand-picked" in verdict.sentence
    assert build_frozen_verdict_detail(
        create_frozen_verdict(scenario.access, scenario.version, AgreementScope())
    ).reproduces


@pytest.mark.django_db(transaction=True)
def test_exported_picked_labels_do_not_earn_trust(scenario, cli, tmp_path):
    label_picked_items(scenario)
    arguments = []
    for name in ("labels", "judgments"):
        (tmp_path / f"{name}.csv").write_text(cli("export", name, "--run", "run").stdout)
        arguments += [f"--{name}", tmp_path / f"{name}.csv"]

    [judge] = json.loads(cli("agreement", *arguments, "--json").stdout)["criteria"][0]["judges"]
    assert judge["verdict"] == "not_enough_evidence" and "hand-picked" in judge["sentence"]


def test_imported_labels_still_certify_after_their_items_are_picked(scenario):
    scenario.import_labels(~scenario.garbled)
    scenario.create_queue(size=0, item_ids=list(scenario.items))

    assert scenario.get_verdict(random_only=False).verdict == "trusted"


def test_estimate_covers_items_erased_before_the_draw(scenario):
    scenario.erase_garbled()
    scenario.label_queue(scenario.create_queue())

    assert scenario.get_estimate().estimate.low <= TRUE_SCORE


def test_not_applicable_items_are_counted_and_leave_the_population(scenario):
    scenario.label_queue(scenario.create_queue(), "not_applicable")

    result = scenario.get_estimate()
    assert result.labels + result.not_applicable == 100
    assert result.estimate.low <= TRUE_SCORE / 0.75 <= result.estimate.high


def test_unreached_items_are_not_missing_when_a_queue_is_abandoned(scenario):
    scenario.label_queue(scenario.create_queue(), limit=40)
    scenario.access.project.queues.update(closed=True)
    scenario.run.items.update(erased=True)

    verdict = scenario.get_verdict()
    assert (verdict.items, verdict.missing) == (40, 0)


def test_items_are_not_missing_for_a_criterion_that_the_queue_stopped_asking(scenario):
    queue = scenario.create_queue(size=12)
    scenario.label_queue(queue, limit=5)
    store_rubric(scenario.access.project, reword_criterion(queue.rubric_version.spec, "good"))
    version_id = scenario.access.project.rubrics.get().current_id
    scenario.label_queue(apply_queue_update(queue, QueueUpdate(rubric_version_id=version_id)))

    assert not queue.items.filter(unfilled_slot_count__gt=0).exists()
    assert (scenario.get_verdict().items, scenario.get_verdict().missing) == (5, 0)


def test_cached_estimate_is_refreshed_after_a_skip(scenario):
    queue = scenario.create_queue()
    scenario.label_queue(queue, limit=20)
    assert estimate_run(scenario.run).criteria[0].missing == 0

    [assignment] = lease_assignments(queue, Rater.objects.get(user=scenario.access.user), 1)
    store_skip(scenario.access, assignment.pk, SkipSubmission(reason="Unsure"))
    assert estimate_run(scenario.run).criteria[0].missing == 1


def test_escalation_counts_skipped_items_as_mistakes(scenario):
    scenario.label_queue(scenario.create_queue(size=200), "skip")

    decisions, report = decide_items(load_criterion_data(scenario.run, scenario.criterion), 0.9)
    assert report.held_out and not scenario.garbled[decisions == 1].any()


def test_borrowed_estimate_covers_items_skipped_in_earlier_runs(access):
    for name in "abcde":
        earlier_run = Scenario(access, name, size=120)
        earlier_run.label_queue(earlier_run.create_queue(size=50), "skip")

    result = Scenario(access, "new").get_estimate()
    assert result.basis == "borrowed" and result.estimate.low <= TRUE_SCORE


def test_gate_does_not_pass_when_bad_outputs_are_skipped(scenario, api):
    skip_garbled(scenario)

    policy = {"soft": [{"judge": "judge", "criterion": "good", "min_score": 0.7}]}
    response = api.post(f"{API}/gates/", {"run": "run", "policy": policy})
    assert response.json()["outcome"] == "inconclusive" and "Settle the" in response.text


def test_few_skips_count_as_disagreements_in_the_deciding_bound(access):
    """Under 5% are missing, but they could be most of the failures."""
    human_labels = ["fail"] * 38 + ["pass"] * 562
    dataset = ScoredDataset({"ann": human_labels}, {"judge": ["fail"] * 14 + ["pass"] * 586})
    dataset.labels = [row | {"blind": not 14 <= index < 38} for index, row in enumerate(dataset.labels)]

    verdict = dataset.compute_judge_agreement()
    assert (verdict.kappa.value, verdict.missing, verdict.verdict) == (1, 24, "not_enough_evidence")
    assert verdict.kappa.low > 0.6 > verdict.deciding_low


@pytest.mark.parametrize(("label_count", "lost_share"), [(50, 0.05), (100, 0.25)])
def test_interval_keeps_its_coverage_when_the_judges_mistakes_are_missing(label_count, lost_share):
    rng, size, covered = np.random.default_rng(0), 1000, []
    for _ in range(200):
        rank, rows = rng.random(size), rng.choice(size, label_count, replace=False)
        human_labels, lost = (rank < TRUE_SCORE).astype(float), rank > 1 - lost_share
        values = np.full(size, np.nan)
        values[rows] = np.where(lost, np.nan, human_labels)[rows]
        draw = SamplingRound(np.ones(size, bool), rows, np.full(label_count, label_count / size), np.zeros(label_count))
        sample = build_weighted_sample([draw], values, missing=rows[lost[rows]])
        figure = estimate_corrected_mean(
            sample, build_features((human_labels + lost)[None]), np.arange(size)
        ).to_interval()
        covered.append(figure.low <= TRUE_SCORE <= figure.high)
    assert np.mean(covered) >= 0.93


def test_one_missing_item_leaves_a_good_judge_trusted():
    human_labels = ["fail", "pass"] * 50
    dataset = ScoredDataset({"ann": human_labels}, {"judge": human_labels})
    dataset.labels[0]["blind"] = False

    assert (dataset.compute_judge_agreement().verdict, dataset.compute_judge_agreement().missing) == ("trusted", 1)


def test_frozen_verdict_reproduces_with_missing_items(scenario):
    skip_garbled(scenario)

    record = build_frozen_verdict_detail(create_frozen_verdict(scenario.access, scenario.version, AgreementScope()))
    assert record.reproduces and record.result.missing


@pytest.mark.django_db(transaction=True)
def test_exported_files_keep_skipped_items_missing(scenario, cli, tmp_path):
    scenario.label_queue(scenario.create_queue(), "skip", limit=70)
    arguments = []
    for name in ("labels", "judgments"):
        (tmp_path / f"{name}.csv").write_text(cli("export", name, "--run", "run").stdout)
        arguments += [f"--{name}", tmp_path / f"{name}.csv"]

    [judge] = json.loads(cli("agreement", *arguments, "--json").stdout)["criteria"][0]["judges"]
    assert judge["missing"] == scenario.get_verdict().missing == 70 - judge["items"]
    [result] = json.loads(cli("estimate", *arguments, "--json").stdout)["criteria"]
    assert result["estimate"]["low"] <= TRUE_SCORE


def test_settling_skipped_items_restores_the_sample(scenario, api):
    queue = scenario.create_queue()
    scenario.label_queue(queue, "skip")
    url = f"{API}/queues/{queue.pk}/skipped/"
    entries = api.get(url).json()["results"]
    assert len(entries) == scenario.get_verdict().missing

    for entry in entries:
        body = {"item_id": entry["item_id"], "criterion_id": entry["criterion_id"], "level": "fail"}
        remaining = api.post(url, body).json()["results"]
    verdict = scenario.get_verdict()
    assert (remaining, verdict.items, verdict.missing) == ([], 100, 0)
    assert api.get(f"{API}/queues/{queue.pk}/").json()["finished_items"] == 100
    assert api.post(url, body).status_code == 409


def test_owner_settles_own_skips_blind_in_the_browser(scenario, web):
    queue = scenario.create_queue(size=12)
    scenario.label_queue(queue, "skip")
    url = f"/p/default/queues/{queue.pk}/skipped/"
    assert url in web.get(f"/p/default/queues/{queue.pk}/").text
    assert url in web.get(f"/p/default/agreement/judges/{scenario.version.pk}/").text

    while item := web.get(url).context.get("item"):
        assert web.get(f"/p/default/runs/items/{item.pk}/", follow=True).status_code == 200
        web.post(url, {"item_id": item.pk, "criterion_id": scenario.criterion.pk, "level": "fail"})
    assert (scenario.get_verdict().items, scenario.get_verdict().missing) == (12, 0)


def test_exposed_items_go_to_another_rater(scenario, member, api, web):
    expose_garbled(scenario)
    queue, missing_count = scenario.access.project.queues.get(), scenario.get_verdict().missing
    assert f"{missing_count} missing" in web.get(f"/p/default/agreement/judges/{scenario.version.pk}/").text
    assert api.get(f"{API}/queues/{queue.pk}/skipped/").json() == {
        "results": [],
        "exposed": missing_count,
        "held_back": 0,
    }

    rater = member("rater")
    scenario.label_queue(queue, access=rater)
    assert Label.objects.filter(rater__user=rater.user).count() == missing_count
    assert (scenario.get_verdict().items, scenario.get_verdict().missing) == (100, 0)


def test_seeing_judge_errors_is_no_exposure(access, api, web):
    scenario = Scenario(access, judge_on_garbled="")
    query = {"version_id": scenario.version.pk, "criterion_id": scenario.criterion.pk}
    errors = api.get(f"{API}/judgments/", {"errors": True}).json()["results"]
    for response in (
        web.get(f"/p/default/judges/judgments/{errors[0]['id']}/"),
        web.get(f"/p/default/runs/items/{errors[0]['item_id']}/", follow=True),
        web.get(f"/p/default/runs/{scenario.run.pk}/", query | {"score": "error"}),
    ):
        assert response.status_code == 200
    scenario.label_queue(scenario.create_queue())

    verdict = scenario.get_verdict()
    assert not Label.objects.filter(blind=False).exists()
    assert verdict.items + verdict.errors == 100 and verdict.verdict == "not_enough_evidence"


def build_sheet(row_count):
    levels = (["fail", "pass"] * row_count)[:row_count]
    return ScoredDataset({"ann": levels, "bob": levels}, {"judge": levels})


def test_content_repeated_in_another_run_counts_once(access, api):
    build_sheet(22).store_run(access, "first")
    build_sheet(25).store_run(access, "second")

    [criterion] = api.get(f"{API}/agreement/").json()["criteria"]
    [judge] = criterion["judges"]
    assert (judge["verdict"], judge["items"], judge["duplicates"]) == ("not_enough_evidence", 25, 22)
    assert criterion["labelled_items"] == criterion["raters"]["kappa"]["n"] == 25


def test_content_repeated_in_a_file_adds_no_evidence(file_cli, tmp_path):
    results = []
    for copy_count in (1, 3):
        dataset = build_sheet(20 * copy_count)
        for index, row in enumerate(dataset.outputs):
            row["output"] = f"Answer {index % 20}"
        arguments = [*dataset.write_file_arguments(tmp_path), "--json"]
        [judge] = json.loads(file_cli("agreement", *arguments).stdout)["criteria"][0]["judges"]
        [score] = json.loads(file_cli("estimate", *arguments).stdout)["criteria"]
        assert (judge["verdict"], judge["duplicates"]) == ("not_enough_evidence", 20 * (copy_count - 1))
        results.append(score["estimate"]["low"])
    assert results[1] == pytest.approx(results[0], abs=0.01)
