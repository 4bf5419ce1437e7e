import tomllib
from pathlib import Path

from calibration import cache_version

ROOT = Path(__file__).parents[2]
compute_version = cache_version.get_cache_version.__wrapped__


def test_source_files_include_every_module_of_the_wheel():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = config["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]

    expected = {path for package in packages for path in (ROOT / package).rglob("*.py")}
    assert set(cache_version.list_source_files()) == expected


def test_cache_version_depends_on_source_content_but_not_its_path(tmp_path, monkeypatch):
    def compute_for_source(name, source):
        (tmp_path / name).write_text(source)
        monkeypatch.setattr(cache_version, "list_source_files", lambda: [tmp_path / name])
        return compute_version()

    original = compute_for_source("a.py", "x = 1")
    assert compute_for_source("b.py", "x = 1") == original != compute_for_source("a.py", "x = 2")


def test_cache_version_changes_when_numeric_library_is_upgraded(monkeypatch):
    original = compute_version()
    monkeypatch.setattr(cache_version, "version", lambda name: "99")

    assert compute_version() != original
