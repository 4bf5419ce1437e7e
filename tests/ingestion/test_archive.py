import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from cases.models import Dataset, JudgeScoreExposure, Privacy
from evalcore.errors import InputError
from evalcore.formats.score_sheets import read_scores, read_sheet
from evalcore.tabular.source import InputSource
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from labeling.models import Label
from tests.support.files import build_rubric
from tests.support.members import make_web_client

# Without the rubric, these words would be read as a nominal scale.
WARMTH = build_rubric(warmth="icy cool balmy")
ROWS = [{"id": level, "output": f"Text {level}", "human": level, "judge": "cool"} for level in ("icy", "cool", "balmy")]


def download_archive(web, run):
    response = web.post(f"/p/default/runs/{run.pk}/export/all.jsonl", follow=True)
    return b"".join(response.streaming_content)


def upload_file(access, name, data, **fields):
    form = {"file": SimpleUploadedFile(name, data), "kind": "all", "store": "yes"} | fields
    return make_web_client(access).post(f"/p/{access.project.slug}/upload/", form)


def test_archive_uploaded_to_another_project_keeps_the_rubric(access, web, outsider):
    import_file(access, FileImport(kind="all", file=ROWS, run="v1", rubric=WARMTH))
    upload_file(outsider, "v1-all.jsonl", download_archive(web, access.project.runs.get()))
    original, copy = (each.project.rubrics.get().current for each in (access, outsider))
    assert (copy.digest, copy.spec.criteria[0].scale) == (original.digest, "ordinal")
    assert Label.objects.filter(item__run__project=outsider.project).count() == 3


def test_archive_download_counts_as_seeing_the_judge_scores(access, web):
    import_file(access, FileImport(kind="all", file=ROWS, run="v1", rubric=WARMTH))
    JudgeScoreExposure.objects.all().delete()
    download_archive(web, access.project.runs.get())
    assert JudgeScoreExposure.objects.exists()


def test_archive_keeps_the_run_details_and_the_restricted_class(make_run, web, outsider):
    run = make_run("v1", dataset="tickets", branch="main", commit="abc", simulated=True)
    Dataset.objects.update(privacy=Privacy.RESTRICTED)
    upload_file(outsider, "v1-all.jsonl", download_archive(web, run))
    copy = outsider.project.runs.get()
    dataset = copy.dataset_version.dataset
    assert (copy.branch, copy.commit, copy.simulated) == ("main", "abc", True)
    assert (dataset.name, dataset.privacy) == ("tickets", Privacy.RESTRICTED)


@pytest.mark.parametrize(("part", "expected"), [("run", "one run"), ("notes", "must be one of")])
def test_archive_with_an_unexpected_record_is_rejected(make_run, web, outsider, part, expected):
    data = download_archive(web, make_run("v1", 1)) + f'{{"evalsite_record": "{part}"}}\n'.encode()
    with pytest.raises(InputError, match=f"line 3.*{expected}"):
        import_file(outsider, FileImport(kind="all", file=InputSource("a.jsonl", data), run="v1"))


def test_file_commands_read_an_archive_on_its_own_rubric(access, web):
    import_file(access, FileImport(kind="all", file=ROWS, run="v1", rubric=WARMTH))
    archive = InputSource("v1.jsonl", download_archive(web, access.project.runs.get()))
    for scores in (read_sheet(archive, None), read_scores(archive, archive, None)):
        assert (scores.rubric.criteria[0].scale, scores.inferred) == ("ordinal", False)
