"""Middleware for request limits, cache headers and error pages."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from evalcore.errors import EvalsiteError, InputError
from evalweb.environ import IN_PROCESS_ENVIRON_KEY
from evalweb.error_views import build_too_large_error, render_error

# Many clients may share one IP address behind NAT.
MAX_CLIENTS_PER_IP = 5


class ThrottledError(EvalsiteError):
    code, status, exit_code = "throttled", 429, 4


class RequestLimitMiddleware:
    """Reject oversized, rate-limited or unstorable requests. Rates are counted per process, in one-minute windows."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self.lock = threading.Lock()
        self.minute = 0
        self.counts: Counter[int] = Counter()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.META.get(IN_PROCESS_ENVIRON_KEY):
            return self.get_response(request)
        if retry_after := self._get_retry_after(request):
            limit = settings.REQUESTS_PER_MINUTE
            error = ThrottledError(f"Over the limit of {limit:,} requests a minute. Try again in {retry_after} s.")
            response = render_error(request, error)
            response["Retry-After"] = str(retry_after)
            return response
        return self.get_response(request)

    def process_view(self, request: HttpRequest, *view: object) -> HttpResponse | None:
        """Validate page requests only: the API validates its own bodies and names the invalid field."""
        if request.path.startswith("/api/"):
            return None
        is_upload = request.content_type == "multipart/form-data"
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE if is_upload else settings.FORM_MAX_SIZE
        if int(request.META.get("CONTENT_LENGTH") or 0) > limit:
            return render_error(request, build_too_large_error(limit))
        values = (text for form in (request.GET, request.POST) for _, texts in form.lists() for text in texts)
        if "\0" in request.path or any("\0" in text for text in values):
            return render_error(request, InputError("The request contains a NUL character. Remove it."))
        return None

    def _get_retry_after(self, request: HttpRequest) -> int:
        ip_address = request.META.get("REMOTE_ADDR")
        credential = request.META.get("HTTP_AUTHORIZATION") or request.COOKIES.get(settings.SESSION_COOKIE_NAME)
        limit = settings.REQUESTS_PER_MINUTE
        # Credentials are not yet verified and can be invented, so the IP address has a quota too.
        quotas = ((hash((ip_address, credential)), limit), (hash(ip_address), limit * MAX_CLIENTS_PER_IP))
        minute, second = divmod(time.monotonic(), 60)
        with self.lock:
            if minute != self.minute:
                self.minute, self.counts = int(minute), Counter()
            if any(self.counts[key] >= quota for key, quota in quotas):
                return math.ceil(60 - second)
            self.counts.update(key for key, _ in quotas)
        return 0


class NoStoreMiddleware(MiddlewareMixin):
    """Keep private text out of proxy caches and the browser cache of a shared computer."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response.headers.setdefault("Cache-Control", "no-store")
        return response


class ErrorPageMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return render_error(request, error) if isinstance(error, EvalsiteError) else None
