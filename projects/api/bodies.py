"""Parse request bodies and query strings, rejecting oversized or unstorable values early."""

import hashlib
import json
from pathlib import PurePath
from typing import Any

from django.conf import settings
from django.utils.encoding import force_str
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request

from evalcore.errors import InputError, Problem, TooLargeError
from evalcore.tabular.limits import check_storable
from evalcore.tabular.source import InputSource
from evalweb.environ import FILES_ENVIRON_KEY


def read_query(request: Request) -> dict[str, str]:
    if repeated := [name for name, values in request.query_params.lists() if len(values) > 1]:
        raise InputError(Problem("is given more than once", field=name) for name in repeated)
    query = request.query_params.dict()
    check_storable(query)
    return query


def read_body(request: Request) -> Any:
    """Parse a JSON body, or a multipart form whose `options` part holds the non-text fields as JSON."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if request.stream is None:
        return {}
    if int(request.META["CONTENT_LENGTH"]) > limit:
        raise TooLargeError(f"The request body exceeds the limit of {limit // 2**20} MB.")
    media_type = request.content_type.partition(";")[0].strip().lower()
    if media_type == "application/json":
        body = _parse_json(request.stream.read(), None)
        in_process_files = request.META.get(FILES_ENVIRON_KEY, {}).items()
        files = {field: InputSource(PurePath(name).name, data) for field, (name, data) in in_process_files}
        check_storable([file.name for file in files.values()])
        return body | files if files else body
    if media_type != "multipart/form-data":
        raise UnsupportedMediaType(media_type, "Send application/json or multipart/form-data.")
    fields = request.POST.dict()
    check_storable([fields, [file.name for file in request.FILES.values()]])
    options = _parse_json(fields.pop("options", "{}"), "options")
    if not isinstance(options, dict):
        raise InputError(Problem("must be a JSON object", field="options"))
    if repeated := [name for name, files in request.FILES.lists() if len(files) > 1]:
        raise InputError(Problem("accepts only one file", field=name) for name in repeated)
    sources = {
        name: InputSource(file.name, file.read()).convert_to_utf8(force_str(file.charset or "", errors="replace"))
        for name, file in request.FILES.items()
    }
    return fields | options | sources


def _parse_json(text: str | bytes, field: str | None) -> Any:
    try:
        value = json.loads(text, parse_constant=_reject_constant)
    except RecursionError:
        raise InputError(Problem("the JSON is nested too deeply", field=field)) from None
    except ValueError as error:
        raise InputError(Problem(f"this is not JSON: {error}", field=field)) from None
    check_storable(value)
    return value


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def hash_request(request: Request, body: Any) -> str:
    """Hash the method, path and parsed `body`, so that a retry matches despite a new multipart boundary."""
    content = json.dumps(
        [request.method, request.get_full_path(), body],
        default=lambda source: hashlib.sha256(source.data).hexdigest(),
        sort_keys=True,
    )
    return hashlib.sha256(content.encode()).hexdigest()
