"""Select the suites that a change affects, and load their base and head prompts."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from evalcore.errors import InputError, Problem
from prompts.prompt_review.git import GitRepository
from prompts.prompt_review.manifest import ReviewManifest
from prompts.prompt_review.suites import ReviewSuite

PROMPT_SUFFIXES = {".md", ".txt", ".prompt"}
SHARED_FILE_WORDS = {"shared", "common", "contract"}


@dataclass(frozen=True)
class SuiteSelection:
    base: str
    head: str
    suites: list[ReviewSuite]
    unaffected: list[str]


def select_suites(
    repository: GitRepository,
    base_ref: str,
    head_ref: str,
    manifest: ReviewManifest,
    prompts: Mapping[str, list[str]],
    select_all: bool = False,
) -> SuiteSelection:
    """`prompts` maps a suite to its files, and overrides the manifest and the naming convention."""
    if unknown := sorted(prompts.keys() - manifest.suites.keys()):
        raise InputError(f"the manifest has no suite {unknown[0]}; it has {', '.join(manifest.suites)}")
    head = repository.resolve_commit(head_ref)
    base = repository.find_fork_point(repository.resolve_commit(base_ref), head)
    trees = {commit: repository.list_files(commit) for commit in (base, head)}
    changed = {path for path, _ in trees[base].items() ^ trees[head].items()}
    explicit_files = {**manifest.prompts, **prompts}
    _check_named_files(explicit_files, trees[base].keys() | trees[head].keys())

    suites, unaffected = [], []
    for name, fixtures in manifest.suites.items():
        files = {
            commit: _find_prompt_files(repository, commit, tree, name, explicit_files, manifest.suites)
            for commit, tree in trees.items()
        }
        fixture_paths = _to_repository_paths(repository, [manifest.path, *fixtures.files])
        dependency_paths = {*files[base], *files[head], *fixture_paths}
        if changed_dependencies := sorted(dependency_paths & changed):
            reason = f"{changed_dependencies[0]} changed" + (
                f", and {len(changed_dependencies) - 1} more" if changed_dependencies[1:] else ""
            )
        elif not files[head]:
            # Without a prompt file, the suite cannot be reported as unaffected.
            reason = f"its prompt was not found: name it with --prompt {name}=PATH"
        elif select_all:
            reason = "every suite was asked for"
        else:
            unaffected.append(name)
            continue
        texts = {commit: _read_prompt(repository, commit, paths) for commit, paths in files.items()}
        content = {"name": name, "selected_because": reason, "base": texts[base], "head": texts[head]}
        suites.append(ReviewSuite.parse({**content, "cases": fixtures.cases}, f"suite {name}"))
    return SuiteSelection(base, head, suites, unaffected)


def _check_named_files(explicit_files: Mapping[str, list[str]], known_paths: Collection[str]) -> None:
    problems = [
        Problem(f"the prompt of suite {suite} is in neither commit; give its path from the repository's root", path)
        for suite, paths in explicit_files.items()
        for path in paths
        if path not in known_paths
    ]
    if problems:
        raise InputError(problems)


def _to_repository_paths(repository: GitRepository, paths: Iterable[Path]) -> list[str]:
    root, resolved = repository.root, (path.resolve() for path in paths)
    return [path.relative_to(root).as_posix() for path in resolved if path.is_relative_to(root)]


def _find_prompt_files(
    repository: GitRepository,
    commit: str,
    tree: Collection[str],
    suite: str,
    explicit_files: Mapping[str, list[str]],
    suites: Collection[str],
) -> list[str]:
    """Return the suite's prompt file followed by its shared files, or [] if it has no prompt."""
    if paths := explicit_files.get(suite):
        return [path for path in paths if path in tree] if paths[0] in tree else []
    owners = {
        path: _find_owning_suite(path, suites)
        for path in (PurePosixPath(name) for name in tree if "prompts/" in name)
        if path.parent.name == "prompts" and path.suffix in PROMPT_SUFFIXES
    }
    suite_files = [path for path, owner in owners.items() if owner == suite]
    suite_files = [path for path in suite_files if path.stem == suite] or suite_files
    if len(suite_files) > 1:
        message = f"{suite_files[0]} and {suite_files[1]} could both be the prompt of {suite}"
        raise InputError(f"{message}: choose with --prompt {suite}=PATH")
    if not suite_files:
        return []
    text = repository.read_file(commit, str(suite_files[0]))
    shared_files = [
        path
        for path, owner in owners.items()
        if owner is None and path.parent == suite_files[0].parent
        if path.name in text or SHARED_FILE_WORDS.intersection(re.split(r"[-_.]", path.stem.lower()))
    ]
    return [str(path) for path in suite_files + shared_files]


def _find_owning_suite(path: PurePosixPath, suites: Iterable[str]) -> str | None:
    """Return the longest suite name that prefixes `path.name`, as `create` does `create-workflow.md`."""
    candidates = [suite for suite in suites if re.match(rf"{re.escape(suite)}[-_.]", path.name)]
    return max(candidates, key=len, default=None)


def _read_prompt(repository: GitRepository, commit: str, paths: list[str]) -> str | None:
    return "\n\n".join(repository.read_file(commit, path) for path in paths) if paths else None
