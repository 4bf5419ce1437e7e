"""Follow the links of a project's pages, as far as they go."""

import re
from collections import deque
from html import unescape
from urllib.parse import parse_qs, urljoin, urlsplit

from django.urls import resolve


def crawl_pages(open_page, start):
    """Yield one address for each route and set of parameters. `open_page` returns its final address and HTML."""
    seen, pending_urls = set(), deque([start])
    while pending_urls:
        parts = urlsplit(pending_urls.popleft())
        if parts.netloc or parts.scheme or parts.path.startswith("/static/"):
            continue
        route, parameters = resolve(parts.path).route, sorted(parse_qs(parts.query))
        if (route, *parameters) in seen or len(parameters) > 4:
            continue
        seen.add((route, *parameters))
        url = parts._replace(fragment="").geturl()
        final_url, html = open_page(url)
        yield route, url, html
        pending_urls.extend(
            urljoin(final_url, unescape(link)) for link in re.findall(r'(?:href|hx-get)="([^"]*)"', html)
        )
