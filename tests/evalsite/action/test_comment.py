import pytest

from evalcore.errors import ConflictError, UnavailableError
from evalsite.action.github import PullRequest, format_annotation, truncate_summary, upsert_comment


def post_comment(github, text, token="workflow", key="gate", repository="team/app", head="a" * 40):
    upsert_comment(github.url, token, PullRequest(repository, 7, head), key, text)


@pytest.mark.parametrize("token", ["workflow", "personal"])
def test_upsert_comment_paginates_and_ignores_markers_of_other_authors(github, token):
    other_user = {"login": "stranger", "type": "User"}
    github.comments += [{"id": n + 1, "body": "<!-- evalsite:gate -->\nMine", "user": other_user} for n in range(120)]
    post_comment(github, "First", token)
    post_comment(github, "Second", token)

    assert [comment["body"].split("\n")[1] for comment in github.comments] == ["Mine"] * 120 + ["Second"]


def test_upsert_comment_uses_one_escaped_marker_per_key(github):
    post_comment(github, "Gate")
    post_comment(github, "Other", key="--> @everyone")

    assert [comment["body"].count("-->") for comment in github.comments] == [1, 1]
    assert "@" not in github.comments[1]["body"]


def test_upsert_comment_truncates_a_long_report(github):
    post_comment(github, "A line of the report.\n" * 10_000)

    assert "truncated" in github.comments[0]["body"][:100]
    assert github.comments[0]["body"].endswith("A line of the report.")


def test_truncate_summary_counts_bytes():
    summary = truncate_summary("報告の一行\n" * 100_000)

    assert 900_000 < len(summary.encode()) < 2**20
    assert summary.endswith("報告の一行")


def test_format_annotation_escapes_line_breaks():
    assert format_annotation("error", "5%0A\r\n::add-mask::x") == "::error::5%250A%0D%0A::add-mask::x"


def test_upsert_comment_follows_redirect_when_repository_is_renamed(github):
    post_comment(github, "First", repository="team/renamed")
    post_comment(github, "Second", repository="team/renamed")

    assert [comment["body"].split("\n")[1] for comment in github.comments] == ["Second"]


def test_upsert_comment_raises_when_pull_request_has_a_newer_commit(github):
    post_comment(github, "Failed")
    with pytest.raises(ConflictError, match="newer commit"):
        post_comment(github, "Passed", head="0" * 40)

    assert github.comments[0]["body"].endswith("Failed")


@pytest.mark.parametrize(("token", "expected_message"), [("read-only", "pull-requests: write"), ("busy", "rate limit")])
def test_upsert_comment_explains_permission_and_rate_limit_errors(github, token, expected_message):
    with pytest.raises(UnavailableError, match=expected_message):
        post_comment(github, "Text", token=token)
