"""The version that is part of every cache key, so that an upgrade invalidates cached results."""

from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from django.apps import apps

import evalcore

NUMERIC_LIBRARIES = ("numpy", "scipy", "scikit-learn")


def list_source_files() -> list[Path]:
    """Return every module of evalsite, so that no list of the modules behind a result has to be maintained."""
    app_paths = [app.path for app in apps.get_app_configs() if not app.name.startswith(("django", "drf_"))]
    return [path for root in (*evalcore.__path__, *app_paths) for path in sorted(Path(root).rglob("*.py"))]


@cache
def get_cache_version() -> str:
    """Hash the source and the versions of `NUMERIC_LIBRARIES`. Paths and timestamps would differ by host."""
    digest = sha256(" ".join(map(version, NUMERIC_LIBRARIES)).encode())
    for path in list_source_files():
        digest.update(path.read_bytes())
    return digest.hexdigest()
