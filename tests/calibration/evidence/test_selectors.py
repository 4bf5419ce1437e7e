import numpy as np
import pytest
from django.db.models import Q
from sklearn.metrics import cohen_kappa_score

from calibration.agreement.selectors import compute_project_agreement
from calibration.evidence.selectors import load_labelled_evidence, load_run_evidence
from cases.models import ImportBatch
from labeling.draws import DrawPick, record_draw
from labeling.models import Label, Ruling
from tests.support.scored_dataset import ScoredDataset, add_noise, draw_true_scores


def add_label_revision(key, **fields):
    label = Label.objects.filter(item__key=key).first()
    return Label.objects.create(item=label.item, criterion=label.criterion, rater=label.rater, **fields)


def load_human_means(project):
    return [None if np.isnan(mean) else mean for mean in load_labelled_evidence(project)[0].mean]


def test_evidence_uses_latest_blind_label(access, project):
    ScoredDataset({"r": ["fail"] * 4}, {"j": draw_true_scores(4)}).store_run(access)
    add_label_revision("o0", score=1)
    add_label_revision("o1", score=1, blind=False)
    add_label_revision("o2", state="not_applicable")
    add_label_revision("o3", score=1, batch=ImportBatch.with_hidden.create(project=project))
    assert load_human_means(project) == [1, 0, None, 0]


def test_evidence_uses_latest_ruling_as_human_answer(access, project):
    dataset = ScoredDataset({"a": ["fail"] * 3, "b": ["fail", "pass", "pass"]}, {"j": draw_true_scores(3)})
    dataset.store_run(access)
    for key, fields in (("o0", {"score": 0}), ("o0", {"score": 1}), ("o2", {"state": "not_applicable"})):
        Ruling.objects.create(item=dataset.run.items.get(key=key), criterion=project.criteria.get(), **fields)
    assert load_human_means(project) == [1, 0.5, None]
    assert load_labelled_evidence(project)[0].answer.tolist() == [[0, 1], [0.5, 0.5], [0, 0]]


def test_evidence_keeps_blind_ruling_when_later_ruling_is_not_blind(access, project):
    dataset = ScoredDataset({"r": ["fail"]}, {"j": draw_true_scores(2)})
    dataset.store_run(access)
    for key, score, blind in (("o0", 1, True), ("o0", 0, False), ("o1", 1, False)):
        item = dataset.run.items.get(key=key)
        Ruling.objects.create(item=item, criterion=project.criteria.get(), score=score, blind=blind)
    assert (load_human_means(project), load_labelled_evidence(project)[0].non_blind_ruling_count) == ([1, None], 2)


def test_kappa_is_weighted_when_inclusion_probabilities_differ(access, project):
    labels, scores = draw_true_scores(60), add_noise(draw_true_scores(60), 0.4)
    dataset = ScoredDataset({"r": labels}, {"j": scores + ["pass"] * 40})
    dataset.store_run(access)
    probabilities = np.where(np.array(scores) == "fail", 1, 0.2)
    ids = dataset.run.items.order_by("pk").values_list("pk", flat=True)
    project.criteria.get().draws.add(
        record_draw(project, list(map(DrawPick, ids, probabilities.tolist(), strict=False)), method="stratified"),
        record_draw(project, [DrawPick(ids[0], 0.001)], method="random"),
    )
    judge = compute_project_agreement(project).criteria[0].judges[0]
    assert judge.kappa.value == pytest.approx(cohen_kappa_score(labels, scores, sample_weight=1 / probabilities))
    assert judge.random_items == 60


def test_verdict_ignores_labels_of_unjudged_runs(access, project):
    first, second = (
        ScoredDataset({"r": draw_true_scores(60)}, {"j": draw_true_scores(60)}),
        ScoredDataset({"r": draw_true_scores(30)}, {"other": draw_true_scores(50)}),
    )
    first.store_run(access, "first")
    second.store_run(access, "second")
    judges = {judge.judge: judge for judge in compute_project_agreement(project).criteria[0].judges}
    assert (judges["j"].verdict, judges["j"].unjudged) == ("trusted", 0)
    assert [judge.judge for judge in compute_project_agreement(project, [second.run.pk]).criteria[0].judges] == [
        "other"
    ]


def test_evidence_loads_only_requested_items(access, project, outsider):
    first = ScoredDataset({"r": draw_true_scores(2)}, {"j": draw_true_scores(6)})
    first.store_run(access, "first")
    ScoredDataset({"r": draw_true_scores(3)}, {"j": draw_true_scores(7)}).store_run(access, "second")
    ScoredDataset({"r": draw_true_scores(5)}, {"j": draw_true_scores(5)}).store_run(outsider)
    for size, [evidence] in {
        2: load_labelled_evidence(project, [first.run.pk]),
        3: load_labelled_evidence(project, [first.run.pk], extra_items=Q(key="o5")),
        5: load_labelled_evidence(project),
        6: load_run_evidence(first.run, [project.criteria.get().pk])[0],
    }.items():
        assert len(evidence.items) == evidence.judges[0].scored.sum() == size


def test_run_is_fully_labelled_when_item_is_not_applicable(access, project):
    ScoredDataset({"r": draw_true_scores(5)}, {"j": draw_true_scores(5)}).store_run(access)
    add_label_revision("o2", state="not_applicable")
    assert load_labelled_evidence(project)[0].random.tolist() == [True, True, False, True, True]
