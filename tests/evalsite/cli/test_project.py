import json

import pytest

from projects.models import Project


@pytest.fixture
def outputs_file(tmp_path):
    path = tmp_path / "outputs.csv"
    path.write_text("id,input,output\na,Hi?,Hello\n")
    return path


def test_push_does_not_create_a_mistyped_project(cli, outputs_file):
    result = cli("push", "--project", "defualt", "--run", "v1", "--outputs", outputs_file)
    assert (result.exit_code, "evalsite project create defualt" in result.stderr) == (2, True)
    assert not Project.objects.filter(slug="defualt").exists()


def test_project_create_makes_the_slug_usable(cli, outputs_file):
    assert cli("project", "create", "shop", "--name", "The shop").exit_code == 0
    assert cli("push", "--project", "shop", "--run", "v1", "--outputs", outputs_file).exit_code == 0
    projects = json.loads(cli("project", "list", "--json").stdout)
    assert ("shop", "The shop", "owner") in [(row["slug"], row["name"], row["role"]) for row in projects]


@pytest.mark.parametrize(("slug", "expected"), [("shop", "is taken"), ("a b", "letters")])
def test_project_create_rejects_a_used_or_invalid_slug(cli, slug, expected):
    cli("project", "create", "shop")
    result = cli("project", "create", slug)
    assert (result.exit_code, expected in result.stderr) == (2, True)
