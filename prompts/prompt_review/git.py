"""Read git commits without checking them out."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evalcore.errors import InputError, UnavailableError
from evalcore.tabular.decoding import decode_text


def _run_git(directory: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", "-C", str(directory), *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        raise UnavailableError("git is not installed") from None


@dataclass(frozen=True)
class GitRepository:
    root: Path

    @classmethod
    def find_enclosing(cls, directory: Path) -> Self:
        result = _run_git(directory, "rev-parse", "--show-toplevel")
        if result.returncode:
            raise InputError(f"{directory} is not in a git repository that can be read")
        return cls(Path(os.fsdecode(result.stdout).rstrip("\r\n")).resolve())

    def resolve_commit(self, ref: str) -> str:
        revision = f"{ref}^{{commit}}"
        result = _run_git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        if result.returncode:
            raise InputError(f"git has no commit {ref}. In CI, fetch the whole history (fetch-depth: 0)")
        return result.stdout.decode().strip()

    def get_current_branch(self) -> str:
        """Return "" if HEAD is detached."""
        return os.fsdecode(self._run_checked("branch", "--show-current")).strip()

    def find_fork_point(self, base: str, head: str) -> str:
        """Return the merge base, which excludes later commits on `base` from the comparison."""
        merge_base = _run_git(self.root, "merge-base", base, head).stdout.decode().strip()
        return base if merge_base in ("", head) else merge_base

    def list_files(self, commit: str) -> dict[str, str]:
        """Map each path in `commit` to its blob id."""
        lines = os.fsdecode(self._run_checked("ls-tree", "-rz", commit)).split("\0")[:-1]
        entries = (line.split("\t", 1) for line in lines)
        return {path: details.split()[2] for details, path in entries}

    def read_file(self, commit: str, path: str) -> str:
        content = self._run_checked("cat-file", "blob", f"{commit}:{path}")
        # `decode` rejects an empty file, but a change that empties a prompt must be reviewed.
        return decode_text(content, f"{commit[:8]}:{path}") if content.strip() else ""

    def _run_checked(self, *arguments: str) -> bytes:
        result = _run_git(self.root, *arguments)
        if result.returncode:
            raise InputError(f"git {arguments[0]} failed: {result.stderr.decode(errors='replace').strip()}")
        return result.stdout
