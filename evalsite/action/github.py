"""GitHub output: annotations, the job summary, and one pull request comment that each run updates."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from evalcore.errors import ConflictError, UnavailableError

# GitHub refuses a comment of over 65,536 characters, and drops a step's summary of over 1 MiB.
MAX_COMMENT_BYTES, MAX_SUMMARY_BYTES = 65_000, 1_000_000


class PullRequest(NamedTuple):
    repository: str
    number: int
    head_sha: str  # the commit that the job ran on


def format_annotation(level: str, message: str) -> str:
    """Escape line breaks, which would end the message and could start another workflow command."""
    return f"::{level}::" + message.translate(str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"}))


def truncate_summary(markdown: str) -> str:
    return _truncate_markdown(
        markdown, MAX_SUMMARY_BYTES, "The full report is in the file that the step's output `report` names."
    )


def _truncate_markdown(markdown: str, max_bytes: int, note: str) -> str:
    if len(markdown.encode()) <= max_bytes:
        return markdown
    # Truncate at a line end, so no escape is split. The note is first, as the end may be inside `<details>`.
    truncated = markdown.encode()[:max_bytes].rpartition(b"\n")[0].decode()
    return f"This report is truncated. {note}\n\n{truncated}"


def upsert_comment(api_url: str, token: str, pull_request: PullRequest, key: str, markdown: str) -> None:
    marker = f"<!-- evalsite:{quote(key, safe='')} -->"
    comment = {
        "body": f"{marker}\n{_truncate_markdown(markdown, MAX_COMMENT_BYTES, 'There is more in the job summary.')}"
    }
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    repository = f"repos/{pull_request.repository}"
    comments = f"{repository}/issues/{pull_request.number}/comments"
    try:
        # GitHub redirects requests for a renamed repository.
        with httpx2.Client(base_url=api_url, headers=headers, timeout=30, follow_redirects=True) as github:
            comment_id = _find_comment_id(github, comments, marker)
            pull_response = github.get(f"{repository}/pulls/{pull_request.number}")
            if comment_id and pull_response.is_success and pull_response.json()["head"]["sha"] != pull_request.head_sha:
                raise ConflictError("The pull request has a newer commit, whose result must not be replaced")
            if comment_id:
                github.patch(f"{repository}/issues/comments/{comment_id}", json=comment).raise_for_status()
            else:
                github.post(comments, json=comment).raise_for_status()
    except httpx2.HTTPStatusError as error:
        raise UnavailableError(_describe_http_error(error.response)) from None
    except httpx2.HTTPError as error:
        raise UnavailableError(f"GitHub could not be reached ({type(error).__name__})") from None


def _describe_http_error(response: httpx2.Response) -> str:
    message = f"GitHub returned HTTP {response.status_code}"
    if "retry-after" in response.headers or response.headers.get("x-ratelimit-remaining") == "0":
        return f"{message}: the token has reached its rate limit"
    if response.status_code in (403, 404):
        return f"{message}. A comment needs `pull-requests: write`, which a pull request from a fork does not get"
    return message


def _find_comment_id(github: httpx2.Client, path: str, marker: str) -> int | None:
    """Return the id of the token's own comment that starts with `marker`. Other authors can copy the marker."""
    user_response = github.get("user")
    # A workflow token cannot read `/user`. Its comments have a bot author.
    field, value = ("login", user_response.json()["login"]) if user_response.is_success else ("type", "Bot")
    for comment in _iterate_pages(github, f"{path}?per_page=100"):
        if comment["body"].startswith(marker) and (comment["user"] or {}).get(field) == value:
            return comment["id"]
    return None


def _iterate_pages(github: httpx2.Client, url: str | None) -> Iterator[dict[str, Any]]:
    while url:
        page = github.get(url).raise_for_status()
        yield from page.json()
        url = page.links.get("next", {}).get("url")
