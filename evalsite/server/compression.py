from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from whitenoise.middleware import WhiteNoiseFileResponse

COMPRESSED_CONTENT_TYPES = ("text/html", "text/css", "text/javascript", "image/svg+xml")


class PageCompressionMiddleware(GZipMiddleware):
    """Compress pages and static files. For exports and API responses, gzip costs more time than it saves."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        is_compressible = response.status_code != 206 and response.get("Content-Type", "").startswith(
            COMPRESSED_CONTENT_TYPES
        )
        if not is_compressible or request.method == "HEAD":
            return response
        if isinstance(response, WhiteNoiseFileResponse):
            # As a stream, it would be compressed and sent in small blocks, with no Content-Length.
            file = response
            response = HttpResponse(file.getvalue(), headers=dict(file.headers))
            response.close = file.close  # type: ignore[method-assign]
        return super().process_response(request, response)
