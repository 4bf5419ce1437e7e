from django.http import HttpResponseBase

from ingestion.exports.services import ExportQuery, export_file
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


@define_endpoint(Permission.VIEW)
def export_run(access: Access, run_id: int, what: str, suffix: str, query: ExportQuery) -> HttpResponseBase:
    """Download `outputs`, `labels`, `judgments` or `scores` as `csv` or `jsonl`, or `rubric.json`.

    `all.jsonl` is one archive of the run and its rubric, which an import of the kind `all` restores.

    `scores` has a row for each output and a column for each source of scores. The header `Evalsite-Withheld`
    counts the holdout items that were left out. Whoever takes a judge's scores no longer labels the run blind.
    `Evalsite-Spent-Labels` counts the audit labels that this export revealed, which cannot certify a new wording.
    """
    return export_file(access, run_id, what, suffix, query)
