import json

import pytest

from evalsite.lint.credentials import find_credentials
from projects.secrets import issue_token
from testkit.git_repository import CRITERIA, GitCheckout

RUBRIC = """\
name: quality
criteria:
  - id: tone
    question: Is it friendly?
    scale: ordinal
    levels: [{value: 1, description: Rude.}, {value: 2, description: Warm.}]
"""
CONTRACT = "prompt: answer.md\ncases: ../cases.jsonl\nmust_contain: [never guess]\nmust_not_contain: [free]\n"
# Concatenated, so that secret scanners do not flag this file.
SECRET = "gh" + "p_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def checkout(tmp_path):
    repository = GitCheckout(tmp_path / "repository")
    for name, content in {
        "rubric.yaml": RUBRIC,
        "judges/strict.yaml": "name: strict\nrubric: ../rubric.yaml\nmodel: demo\n",
        "policy.yaml": "hard: {min_pass_rate: 0.9}\n",
        "cases.jsonl": '{"id": "a", "brief": {"city": "Oslo"}}\n',
        "prompts/answer.md": "Describe {{city}}, freezing or not. Never\nguess.",
        "prompts/answer.contract.yaml": CONTRACT,
        "web/manifest.json": {"name": "Not ours", "icons": []},
        "docs/prompt-writing.md": "Write {{steps.draft}} to use an earlier step.",
        "deploy/chart.yaml": "{{ not: yaml",
    }.items():
        repository.write(name, content)
    return repository


def test_lint_passes_valid_files_and_ignores_unrelated_ones(checkout, file_cli):
    result = file_cli("lint", checkout.root, "--json", "--strict")

    assert result.exit_code == 0, result.output
    assert sum(json.loads(result.stdout)["checked"].values()) == 12


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("rubric.yaml", RUBRIC.replace(", description: Warm.", ""), "tone has no description for level 2"),
        ("rubric.yaml", RUBRIC.replace("ordinal", "ordnal"), "rubric.yaml, line 5, field criteria.0.scale"),
        ("rubric.yaml", "name: [", "rubric.yaml, line"),
        ("judges/strict.yaml", "name: a\nrubric: ../../x.yaml\nmodel: demo", "resolves outside the directory"),
        ("judges/strict.yaml", "name: a\nrubric: x.yaml\nmodel: demo", "there is no file x.yaml"),
        ("policy.yaml", "hard: {min_pass_rate: 0}", "cannot fail"),
        ("policy.yaml", "soft: [{criterion: ton, judge: strict, min_score: 2}]", "no such criterion"),
        ("policy.yaml", "soft: [{criterion: tone, judge: strict, min_score: 60}]", "soft.0.min_score"),
        ("cases.jsonl", '{"id": "a", "input": "x"}\n{"id": "a", "input": "y"}', "cases.jsonl, line 2"),
        ("cases.jsonl", json.dumps({"id": "a", "brief": {"city": SECRET}}), "line 1: contains a possible credential"),
        ("prompts/answer.md", "Describe {{town}}. Never guess.", "unknown placeholder {{town}}"),
        ("prompts/other.md", "Describe {{town}}.", "unknown placeholder {{town}}"),
        ("prompts/answer.md", "Describe {{city}}.", "does not contain 'never guess'"),
        ("prompts/answer.md", "{{city}} is FREE. Never guess.", "contains 'free'"),
        ("evals/manifest.json", "{", "manifest.json, line 1: is not valid JSON"),
        ("evals/manifest.json", {"cases": ["reply/case.json"]}, "not listed in the manifest"),
        ("evals/manifest.json", {"cases": ["reply/case.json"] * 2}, "another case has the id reply-1"),
        ("evals/rubric.json", {"id": "r", "criteria": [CRITERIA[0] | {"score_1": " "}]}, "criteria.0.score_1"),
        ("evals/rubric.json", {"id": "r", "criteria": [CRITERIA[0]] * 2}, "more than one criterion"),
        ("evals/reply/request.md", f"Help.\nMy key is {SECRET}", "request.md, line 2: contains a possible credential"),
        ("evals/reply/.env", SECRET, ".env, line 1"),
        ("notices.jsonl", '{"id": "a", "brief": {}, "constraints": {"max_tilte": 3}}', "notices.jsonl, line 1"),
        ("policy.yaml", "hrad: {min_pass_rate: 1}\non_inconclusive: warn", "hrad: unknown key"),
        ("evals/reply/forgotten.log", SECRET, "forgotten.log, line 1"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "",
)
def test_lint_reports_each_error_with_its_location(checkout, file_cli, name, content, expected_message):
    checkout.write(name, content)
    result = file_cli("lint", checkout.root)

    assert (result.exit_code, expected_message in result.stdout, SECRET in result.output) == (1, True, False), (
        result.output
    )


@pytest.mark.parametrize("name", ["../triage/request.md", "/outside.md", "..\\outside.md", "C:/outside.md", "link.md"])
def test_lint_rejects_path_outside_the_case_directory(checkout, file_cli, name):
    (checkout.root / "evals/reply/link.md").symlink_to(checkout.root / "rubric.yaml")
    checkout.update_json("evals/reply/case.json", context_files=[name])

    assert "field context_files: " + name + " is outside" in file_cli("lint", checkout.root).stdout


def test_lint_fails_on_undescribed_levels_only_when_strict(checkout, file_cli):
    checkout.write("rubric.yaml", RUBRIC.replace(", description: Warm.", "").replace(", description: Rude.", ""))

    assert [file_cli("lint", checkout.root, *options).exit_code for options in ([], ["--strict"])] == [0, 1]


def test_lint_exits_2_when_there_are_no_evaluation_files(tmp_path, file_cli):
    assert file_cli("lint", tmp_path).exit_code == 2


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("sk-" + "ant-api03-Zx81kQp0Lm22vBn7Ty", True),
        ("AKI" + "AQ7WERT56YUI0PASD", True),
        ("-----BEGIN RSA " + "PRIVATE KEY-----", True),
        ('"password": ' + '"t7Gq!x02LmZp9"', True),
        ("Authorization: Bearer " + "9f8e7d6c5b4a39281706fedc", True),
        ("postgres://app:" + "s3cr3tpw@db/app", True),
        ("Authorization: Bearer <TOKEN>", False),
        ("token: ${{ secrets.GITHUB_TOKEN }}", False),
        ("api_key: synthetic-key-0001", False),
        ("Reset your password: follow-the-link", False),
        ("task-" + "a1b2c3d4e5f6g7h8i9j0k1 at commit 01ec634f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c4d", False),
    ],
    ids=lambda value: str(value)[:8],
)
def test_find_credentials_ignores_placeholders(text, flagged):
    assert bool(list(find_credentials(text, "file"))) is flagged


@pytest.mark.parametrize("corpus", ["ado-aw", "eval-lab"])
def test_lint_passes_published_files(reference, file_cli, corpus):
    result = file_cli("lint", reference / "formats" / corpus, "--strict")

    assert result.exit_code == 0, result.output


def test_find_credentials_detects_evalsite_tokens(access):
    [problem] = find_credentials(f"Use {issue_token(access, 'build', 'ci')} here.", "a.md")
    assert "an evalsite token" in problem.message


def test_lint_cross_checks_several_paths(checkout, file_cli):
    checkout.write("policy.yaml", "soft: [{criterion: tone, judge: stict, min_score: 2}]")
    result = file_cli("lint", checkout.root / "policy.yaml", checkout.root / "judges", "--strict")

    assert result.exit_code == 1 and "no judge here is named 'stict'" in result.stderr
