"""A judge's tuning status survives export and import."""

import pytest

from calibration.agreement.paired_ratings import PairedRatings
from calibration.evidence.file_loader import read_evidence
from calibration.evidence.selectors import load_labelled_evidence
from evalcore.tabular.source import InputSource
from ingestion.imports.schemas import FileImport
from ingestion.imports.services import import_file
from judging.tuning import record_audit_reveal, record_tune_reveal
from labeling.models import Label
from tests.calibration.test_tuning import AUDIT, build_example, create_run, import_labels, store_judgments
from tests.judging.support import make_judge
from tests.support.members import make_web_client


def download_export(access, name):
    url = f"/p/{access.project.slug}/runs/{access.project.runs.get().pk}/export/{name}"
    return InputSource(name, b"".join(make_web_client(access).post(url, follow=True).streaming_content))


def count_certifying_items(evidence):
    """Return whether the only judge is tuned, its item count, and its disagreement count."""
    pairing = PairedRatings(evidence[0], *evidence[0].judges)
    return pairing.judge.tuned, len(pairing.rows), int(pairing.distances.sum())


@pytest.fixture(params=["tune", "audit", "quoted"])
def expected(request, access):
    run = create_run(access, "run")
    import_labels(access, run)
    if request.param != "quoted":
        record_reveal = record_tune_reveal if request.param == "tune" else record_audit_reveal
        record_reveal(access.project.criteria.get().pk)
    store_judgments(make_judge(access.project, examples=[build_example(AUDIT[0])]), run)
    return {"tune": (True, len(AUDIT), 1), "audit": (True, 0, 0), "quoted": (False, 160, 1)}[request.param]


def test_archive_keeps_the_tuning_status(access, outsider, expected):
    archive = download_export(access, "all.jsonl")
    import_file(outsider, FileImport(kind="all", file=archive, run="copy"))
    reexported = download_export(outsider, "all.jsonl")
    for evidence in (
        load_labelled_evidence(access.project),
        load_labelled_evidence(outsider.project),
        read_evidence(None, archive, None).evidence,
        read_evidence(None, reexported, None).evidence,
    ):
        assert count_certifying_items(evidence) == expected


def test_judgments_csv_keeps_the_tuning_status(access, outsider, expected):
    import_labels(outsider, create_run(outsider, "copy"))
    import_file(outsider, FileImport(kind="judgments", file=download_export(access, "judgments.csv"), run="copy"))
    assert count_certifying_items(load_labelled_evidence(outsider.project)) == expected


@pytest.mark.parametrize("name", ["scores.csv", "scores.jsonl"])
def test_scores_export_keeps_the_tuning_status(access, outsider, expected, name):
    export = download_export(access, name)
    result = import_file(outsider, FileImport(kind="all", file=export, run="copy"))
    assert not [notice for notice in result.notices if "tuning_status" in notice]
    for evidence in (load_labelled_evidence(outsider.project), read_evidence(None, export, None).evidence):
        assert count_certifying_items(evidence) == expected


def test_scores_export_omits_labels_that_are_not_blind(access, outsider):
    import_labels(access, create_run(access, "run"))
    label_ids = list(Label.objects.values_list("pk", flat=True))
    Label.objects.filter(pk__in=label_ids[10:]).update(blind=False)
    export = download_export(access, "scores.csv")
    assert import_file(outsider, FileImport(kind="all", file=export, run="copy")).labels == 10
