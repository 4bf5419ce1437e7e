"""DRF's parsers and renderer behind lazy imports, because their modules import psycopg and the serializers.

DRF instantiates these for every request, but only multipart and session requests call one.
"""

from io import BytesIO
from typing import Any

lazy from rest_framework.parsers import JSONParser, MultiPartParser
lazy from rest_framework.renderers import JSONRenderer


class LazyJsonFormat:
    media_type, format, charset = "application/json", "json", None

    def parse(self, stream: Any, media_type: str, context: dict[str, Any]) -> Any:
        # The session's CSRF check parses the request. Use the cached `body`, so that `stream` stays unread.
        return JSONParser().parse(BytesIO(context["request"].body), media_type, context)

    def render(self, *args: Any) -> bytes:
        return JSONRenderer().render(*args)


class LazyMultipartFormat:
    media_type = "multipart/form-data"

    def parse(self, *args: Any) -> Any:
        return MultiPartParser().parse(*args)
