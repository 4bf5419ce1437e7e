"""A run archive: one JSON Lines file with a run's details, rubric, outputs, labels and judgments."""

from collections.abc import Iterator, Sequence

from cases.runs.storage import RunDetails
from evalcore.errors import InputError, Problem
from evalcore.formats.external import ARCHIVE_PART_FIELD
from evalcore.rubric_spec import RubricSpec
from evalcore.schema import Name
from evalcore.tabular.readers import FileContents
from evalcore.tabular.writers import RowChunks, write_jsonl
from ingestion.exports.output_rows import get_output_columns, iter_output_rows
from ingestion.exports.scope import ExportScope
from ingestion.exports.score_rows import JUDGMENT_HEADERS, LABEL_HEADERS, iter_judgment_rows, iter_label_rows
from rubrics.models import RubricVersion


class ArchiveHeader(RunDetails):
    """The archive's first record."""

    dataset: Name
    restricted: bool
    rubric: RubricSpec | None = None


def write_archive(export: ExportScope) -> Iterator[bytes]:
    run, columns = export.run, get_output_columns(export)
    header = ArchiveHeader(
        dataset=run.dataset_version.dataset.name,
        restricted=run.dataset_version.dataset.privacy == "restricted",
        rubric=_get_rubric(export),
        **{name: getattr(run, name) for name in RunDetails.model_fields},
    ).model_dump(mode="json")
    yield from _write_part("run", list(header), [[list(header.values())]])
    yield from _write_part("outputs", list(columns), iter_output_rows(export, columns, None))
    yield from _write_part("labels", LABEL_HEADERS, iter_label_rows(export, history=True))
    yield from _write_part("judgments", JUDGMENT_HEADERS, iter_judgment_rows(export))


def read_archive_header(contents: FileContents) -> ArchiveHeader | None:
    """Return None if `contents` is not a run archive."""
    if ARCHIVE_PART_FIELD not in contents.raw_table.columns:
        return None
    table = contents.get_table("run")
    (line, record), *others = table.iter_records()
    if others:
        raise InputError(Problem("has a second `run` record; an archive holds one run", table.name, others[0][0]))
    return ArchiveHeader.parse(record, table.name, line)


def _write_part(part: str, headers: Sequence[str], chunks: RowChunks) -> Iterator[bytes]:
    return write_jsonl([ARCHIVE_PART_FIELD, *headers], ([(part, *row) for row in rows] for rows in chunks))


def _get_rubric(export: ExportScope) -> RubricSpec | None:
    """Return the stored rubric that has all of the run's criteria, or else one assembled from them."""
    if not export.criteria:
        return None
    digests = {names.spec.digest for names in export.criteria.values()}
    versions = RubricVersion.objects.filter(members=next(iter(export.criteria))).order_by("-pk")
    specs = [version.spec for version in versions if digests <= {c.digest for c in version.spec.criteria}]
    return min(specs, key=lambda spec: len(spec.criteria), default=None) or export.build_rubric()
