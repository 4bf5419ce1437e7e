from rest_framework.request import Request

from ingestion.imports.schemas import FileImport, ImportResult
from ingestion.imports.services import import_file
from projects.absolute_urls import build_absolute_url
from projects.access import Access, Permission
from projects.api.endpoints import define_endpoint


@define_endpoint(Permission.SUBMIT)
def create_import(request: Request, access: Access, body: FileImport) -> ImportResult:
    """Import labels, rulings, judgments or cases, or a new run with its scores, from one file.

    All of the file is stored or none, and nothing twice. Labels, cases and a new rubric need the editor role.
    """
    result = import_file(access, body)
    result.url = result.url and build_absolute_url(request, result.url)
    return result
