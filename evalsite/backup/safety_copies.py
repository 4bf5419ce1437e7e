"""Automatic copies of the database, made before an upgrade or a restore."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.utils import timezone
from filelock import FileLock

RETENTION_DAYS_BY_GLOB = {
    "backups/before-upgrade-*": 30,
    "backups/before-restore-*": 30,
    # Working directories left by a killed backup or restore.
    "backups/.evalsite-backup-*": 1,
    ".restore-*": 1,
}


def build_safety_copy_path(reason: str, suffix: str = "") -> Path:
    directory = settings.HOME / "backups"
    directory.mkdir(mode=0o700, exist_ok=True)
    return directory / f"{reason}-{timezone.now():%Y%m%d-%H%M%S-%f}{suffix}"


@contextmanager
def open_working_directory() -> Iterator[Path]:
    """Yield a directory for database copies, to one caller at a time. Remove any that a killed process left."""
    with FileLock(settings.HOME / "copies.lock", mode=0o600):
        for abandoned in settings.HOME.glob(".restore-*"):
            shutil.rmtree(abandoned)
        with TemporaryDirectory(dir=settings.HOME, prefix=".restore-") as directory:
            yield Path(directory)


def delete_copy(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def delete_expired_copies() -> None:
    """Copies expire because they may contain data that has since been deleted."""
    for pattern, days in RETENTION_DAYS_BY_GLOB.items():
        for path in settings.HOME.glob(pattern):
            if path.stat().st_mtime < time.time() - days * 24 * 3600:
                delete_copy(path)
