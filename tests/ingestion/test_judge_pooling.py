import pytest

from calibration.evidence.selectors import load_labelled_evidence
from ingestion.imports.rubric_resolution import BLOCKING_MODELS, MOVED_MODELS
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.models import JudgeVersion, Judgment, JudgmentSet
from labeling.models import Draw
from rubrics.models import Criterion, RubricVersion
from tests.support.files import build_rubric, build_text_file


def import_sheet(access, name, scores, spec=None):
    rows = "".join(f"{name}-{index},Text {name} {index},{score},{score}\n" for index, score in enumerate(scores))
    sheet = build_text_file(f"id,output,human,judge\n{rows}", f"{name}.csv")
    return import_file(access, FileImport(kind="all", file=sheet, run=name, rubric=spec))


@pytest.mark.parametrize(("first", "second"), [(["pass", "fail"], ["fail", "pass"]), ("1235", "1234")])
def test_same_judge_column_in_two_sheets_is_one_version(access, first, second):
    import_sheet(access, "march", first)
    import_sheet(access, "april", second)
    assert JudgeVersion.objects.get().judgments.count() == len(first) + len(second)
    assert (access.project.criteria.count(), access.project.rubrics.count()) == (1, 1)


def test_judge_scores_pool_across_rubrics_that_share_the_criterion(access):
    renamed = build_rubric(tone="1 2 3") | {"name": "renamed"}
    import_sheet(access, "march", "123", build_rubric(tone="1 2 3"))
    import_sheet(access, "april", "123", renamed)
    assert import_sheet(access, "april", "123", renamed).judgments == 0
    assert (JudgeVersion.objects.count(), Judgment.objects.count()) == (1, 6)


def test_judge_scores_on_another_criterion_are_another_version(access):
    import_sheet(access, "march", "123", build_rubric(tone="1 2 3"))
    import_sheet(access, "april", "123", build_rubric(clarity="1 2 3"))
    assert JudgeVersion.objects.count() == 2


def count_pooled_items(project):
    """Return, by criterion id and level count, how many labelled items each judge version scored."""
    return {
        (each.criterion.id, len(each.criterion.names)): [
            int((judge.scored & each.labelled).sum()) for judge in each.judges
        ]
        for each in load_labelled_evidence(project)
    }


def import_criteria(access, name, *criteria):
    columns = [f"{side}:{key}:{side}-1" for key in criteria for side in ("human", "model")]
    rows = [{"id": f"{name}-{level}", "output": name + level} | dict.fromkeys(columns, level) for level in "123"]
    import_file(access, FileImport(kind="all", file=rows, run=name))


def test_judge_scores_pool_when_a_later_sheet_widens_the_inferred_scale(access):
    import_sheet(access, "march", "1234")
    import_sheet(access, "april", "12345")
    repeated = import_sheet(access, "march", "1234")
    assert (repeated.labels, repeated.judgments, JudgeVersion.objects.count()) == (0, 0, 1)
    assert count_pooled_items(access.project) == {("quality", 5): [9]}


@pytest.mark.parametrize(("first", "second"), [("12345", "13579"), ("13579", "12345")])
def test_judge_scores_do_not_pool_across_five_and_ten_point_scales(access, first, second):
    import_sheet(access, "march", first)
    import_sheet(access, "april", second)
    assert count_pooled_items(access.project) == {("quality", 5): [5], ("quality", 9): [5]}


@pytest.mark.parametrize("first", [["tone"], ["tone", "length"]])
def test_judge_scores_pool_when_a_later_sheet_adds_a_criterion(access, first):
    import_criteria(access, "march", *first)
    import_criteria(access, "april", "tone", "clarity")
    counts = count_pooled_items(access.project)
    assert (counts["tone", 3], counts["clarity", 3]) == ([6], [3])
    assert len(JudgeVersion.objects.get().rubric_version.criteria) == len(first) + 1


def test_scale_widening_handles_every_model_that_refers_to_a_criterion():
    referring_models = {
        field.related_model
        for field in Criterion._meta.get_fields(include_hidden=True)
        if field.auto_created and not field.concrete and not field.related_model._meta.auto_created
    }
    assert referring_models == {*MOVED_MODELS, *BLOCKING_MODELS, JudgmentSet, Draw, RubricVersion}
