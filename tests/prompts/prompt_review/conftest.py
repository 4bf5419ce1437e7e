import pytest

from testkit.git_repository import GitCheckout


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    repository = GitCheckout(tmp_path / "repository")
    monkeypatch.chdir(repository.root)
    return repository
