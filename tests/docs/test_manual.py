"""The manual's commands run, its links lead somewhere, and its generated page is current."""

import re
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest

from evalsite.cli.reference import render_reference
from testkit.processes import EXECUTABLE

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
DEMO = "uv run evalsite demo\n"


def extract_shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.process
def test_the_commands_of_the_readme_and_the_tutorial_run(installed):
    first, *rest = extract_shell_blocks("docs/tutorial.md")
    assert extract_shell_blocks("README.md") == [first] == [DEMO]
    shutil.copytree(ROOT / "docs/examples", installed.directory / "docs/examples")
    server = installed.start(*DEMO.split()[3:], "--port", 0, "--no-browser")
    with httpx2.Client(follow_redirects=True, timeout=60) as web:
        assert "Start labelling" in web.get(re.search(r"http://\S+", server.stdout.readline())[0]).text
    waited = installed("judge", "--project", "demo", "--run", "v1-constrained", "--judge", "demo", "--wait")
    assert waited.returncode == 0

    script = "".join(rest).replace("uv tool install .", f"PATH={Path(EXECUTABLE).parent}:$PATH")
    ended = subprocess.run(
        ["bash", "-ec", script], env=installed.env, cwd=installed.directory, capture_output=True, text=True
    )

    assert ended.returncode == 0, ended.stderr
    for words in ("HARD CHECKS", "kappa", "3 of 3 passed", "inconclusive"):
        assert words.lower() in ended.stdout.lower()


def extract_heading_anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = [link.partition("#") for link in re.findall(r"]\((?!https?:)([^)]+)\)", prose)]
    targets = [(page.parent / path if path else page, heading) for path, _, heading in links]

    assert [
        (path.name, at) for path, at in targets if not path.exists() or (at and at not in extract_heading_anchors(path))
    ] == []


def test_the_command_reference_is_current():
    written = (ROOT / "docs/commands.md").read_text(encoding="utf-8")

    assert written == render_reference(), "run: python -m evalsite.cli.reference > docs/commands.md"
