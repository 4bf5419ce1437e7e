import pytest

from evalcore.errors import InputError
from prompts.prompt_review.git import GitRepository
from prompts.prompt_review.manifest import read_manifest
from prompts.prompt_review.selection import select_suites
from testkit.git_repository import REFUND_RULE


def select_changed_suites(checkout, base="main", head="change", prompts=None, **options):
    repository = GitRepository.find_enclosing(checkout.root)
    return select_suites(repository, base, head, read_manifest(checkout.manifest), prompts or {}, **options)


@pytest.mark.parametrize(
    ("changed", "selected"),
    [
        ("prompts/reply-tickets.md", ["reply"]),
        ("evals/triage/request.md", ["triage"]),
        ("prompts/shared-rules.md", ["reply", "triage"]),
        ("prompts/unrelated.md", []),
        ("src/app.py", []),
    ],
)
def test_select_suites_returns_only_affected_suites(checkout, changed, selected):
    checkout.commit({changed: "Something new."})
    selection = select_changed_suites(checkout)

    assert [suite.name for suite in selection.suites] == selected
    assert sorted(selection.unaffected + selected) == ["reply", "triage"]


def test_select_suites_returns_every_suite_using_changed_rubric(checkout):
    checkout.update_json("evals/rubric.json", id="renamed")
    checkout.commit()

    assert [suite.selected_because for suite in select_changed_suites(checkout).suites] == [
        "evals/rubric.json changed"
    ] * 2


def test_select_suites_ignores_working_tree(checkout):
    checkout.commit_weaker_reply_prompt()
    checkout.write("prompts/reply-tickets.md", "Uncommitted.")
    [suite] = select_changed_suites(checkout).suites

    assert REFUND_RULE in suite.base
    assert suite.head.startswith("You reply") and REFUND_RULE not in suite.head


def test_select_suites_ignores_later_base_commits(checkout):
    checkout.commit_weaker_reply_prompt()
    checkout.run_git("checkout", "-q", "main")
    checkout.commit({"prompts/triage-tickets.md": "Rewritten by someone else."})

    assert [suite.name for suite in select_changed_suites(checkout).suites] == ["reply"]


def test_select_suites_marks_head_missing_when_prompt_is_removed(checkout):
    checkout.run_git("rm", "-q", "prompts/reply-tickets.md")
    checkout.commit()

    assert [suite.missing_sides for suite in select_changed_suites(checkout).suites] == [["head"]]


def test_select_suites_includes_suite_when_prompt_is_not_found(checkout):
    checkout.run_git("mv", "prompts/reply-tickets.md", "reply.txt")
    checkout.commit()
    checkout.commit({"reply.txt": "Changed."})

    [unlocated] = select_changed_suites(checkout, "change~1").suites
    [located] = select_changed_suites(checkout, "change~1", prompts={"reply": ["reply.txt"]}).suites

    assert "--prompt reply=PATH" in unlocated.selected_because
    assert located.head == "Changed."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": "nowhere"}, "no commit nowhere"),
        ({"base": "--output=written"}, "no commit"),
        ({"prompts": {"other": ["x.md"]}}, "no suite other"),
        ({"prompts": {"reply": ["../x.md"]}}, "neither commit"),
    ],
)
def test_select_suites_reports_invalid_reference(checkout, options, message):
    with pytest.raises(InputError, match=message):
        select_changed_suites(checkout, **options)


def test_select_suites_rejects_ambiguous_prompt(checkout):
    checkout.commit({"prompts/reply-emails.md": "Another."})

    with pytest.raises(InputError, match="could both be"):
        select_changed_suites(checkout)


def test_read_manifest_accepts_published_corpus(reference):
    manifest = read_manifest(reference / "formats/ado-aw/manifest.json")

    criteria = {name: [len(case.criteria) for case in suite.cases] for name, suite in manifest.suites.items()}
    assert criteria == {"create": [8] * 3, "update": [8] * 3, "debug": [9] * 3}
