"""Find the evaluation files in a directory, among unrelated files, and detect their kinds."""

import json
import os
import re
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any, cast

from evalcore.errors import EvalsiteError
from evalcore.tabular.documents import read_document
from evalcore.tabular.source import InputSource

SKIPPED_DIRECTORIES = {"node_modules", "venv", "site-packages", "__pycache__"}
DOCUMENT_SUFFIXES = {".json", ".yaml", ".yml"}
TABLE_SUFFIXES = {".jsonl", ".csv", ".tsv", ".xlsx"}
TEXT_SUFFIXES = {".md", ".txt", ".prompt"}
MAX_FIRST_LINE_BYTES = 2**20


class EvaluationFileKind(StrEnum):
    MANIFEST = "review manifest"
    REVIEW_CASE = "review case"
    REVIEW_RUBRIC = "review rubric"
    RUBRIC = "rubric"
    JUDGE = "judge"
    POLICY = "gate policy"
    CONFIG = "run configuration"
    CASES = "cases file"
    PROMPT = "prompt"
    CONTRACT = "prompt contract"


# A document's kind is detected from its keys or, if it cannot be parsed, from a word in its name.
_KIND_BY_KEYS = [
    ({"must_contain"}, EvaluationFileKind.CONTRACT),
    ({"must_not_contain"}, EvaluationFileKind.CONTRACT),
    ({"variants", "cases"}, EvaluationFileKind.CONFIG),
    ({"request_file"}, EvaluationFileKind.REVIEW_CASE),
    ({"rubric_files"}, EvaluationFileKind.REVIEW_CASE),
    ({"schema_version", "cases"}, EvaluationFileKind.MANIFEST),
    ({"criteria", "id"}, EvaluationFileKind.REVIEW_RUBRIC),
    ({"criteria", "schema_version"}, EvaluationFileKind.REVIEW_RUBRIC),
    ({"criteria"}, EvaluationFileKind.RUBRIC),
    ({"rubric", "model"}, EvaluationFileKind.JUDGE),
    ({"rubric", "panel"}, EvaluationFileKind.JUDGE),
    ({"hard"}, EvaluationFileKind.POLICY),
    ({"soft"}, EvaluationFileKind.POLICY),
    ({"on_inconclusive"}, EvaluationFileKind.POLICY),
]
_KIND_BY_NAME = {
    "contract": EvaluationFileKind.CONTRACT,
    "case": EvaluationFileKind.REVIEW_CASE,
    "cases": EvaluationFileKind.CASES,
    "rubric": EvaluationFileKind.RUBRIC,
    "judge": EvaluationFileKind.JUDGE,
    "policy": EvaluationFileKind.POLICY,
    "config": EvaluationFileKind.CONFIG,
    "manifest": EvaluationFileKind.MANIFEST,
}
# A prefilter, because parsing every YAML file in a repository is slow. A NUL byte may mean UTF-16.
_KNOWN_KEY_PATTERN = re.compile(
    rb"(?:contain|variants|_files?|cases|criteria|rubric|hard|soft|template)[\"']?\s*:|\x00"
)
# Other tools use these names too, so the name decides only for a file that cannot be parsed.
_AMBIGUOUSLY_NAMED_KINDS = {
    EvaluationFileKind.CONFIG,
    EvaluationFileKind.MANIFEST,
    EvaluationFileKind.POLICY,
    EvaluationFileKind.CONTRACT,
    EvaluationFileKind.REVIEW_CASE,
}


def list_files(root: Path, include_hidden: bool = False) -> Iterator[Path]:
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = sorted(
            name for name in subdirectories if name[0] != "." and name not in SKIPPED_DIRECTORIES
        )
        paths = (Path(directory, name) for name in sorted(names) if include_hidden or name[0] != ".")
        yield from (path for path in paths if path.is_file())


def detect_file_kind(path: Path) -> EvaluationFileKind | None:
    suffix, words = path.suffix.lower(), re.split(r"[-_. ]", path.stem.lower())
    directory = path.absolute().parent.name.lower()
    is_prompt = directory == "prompts" or words[-1] == "prompt" or suffix == ".prompt"
    if suffix in TABLE_SUFFIXES:
        is_cases = "cases" in words or directory == "cases" or (suffix == ".jsonl" and _has_case_on_first_line(path))
        return EvaluationFileKind.CASES if is_cases else None
    if suffix in TEXT_SUFFIXES:
        return EvaluationFileKind.PROMPT if is_prompt and words != ["readme"] else None
    if suffix not in DOCUMENT_SUFFIXES:
        return None
    kind_from_name = (
        _KIND_BY_NAME.get(words[-1])
        or _KIND_BY_NAME.get(words[0])
        or (EvaluationFileKind.RUBRIC if directory == "rubrics" else None)
    )
    try:
        source = InputSource.from_path(path)
        if not (kind_from_name or is_prompt or _KNOWN_KEY_PATTERN.search(cast(bytes, source.data))):
            return None
        document = read_document(source)
    except EvalsiteError:
        return kind_from_name or (EvaluationFileKind.PROMPT if is_prompt else None)
    return _detect_kind_from_content(document, kind_from_name, is_prompt) or (
        None if kind_from_name in _AMBIGUOUSLY_NAMED_KINDS else kind_from_name
    )


def _has_case_on_first_line(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            row = json.loads(file.readline(MAX_FIRST_LINE_BYTES))
    except OSError, ValueError, RecursionError:
        return False
    return isinstance(row, dict) and "id" in row and bool(row.keys() & {"brief", "constraints", "assertions"})


def _detect_kind_from_content(
    document: Any, kind_from_name: EvaluationFileKind | None, is_prompt: bool
) -> EvaluationFileKind | None:
    if not isinstance(document, dict):
        return None
    if kind := next((kind for keys, kind in _KIND_BY_KEYS if keys <= document.keys()), None):
        # Reports have some of the same keys, plus results.
        return None if _is_report(document) else kind
    if kind_from_name is EvaluationFileKind.MANIFEST and document.keys() & {"cases", "schema_version"}:
        return kind_from_name
    if kind_from_name is EvaluationFileKind.CONTRACT and "prompt" in document:
        return kind_from_name
    steps = document.get("steps")
    is_chain = isinstance(steps, list) and any(isinstance(step, dict) and "template" in step for step in steps)
    return (
        EvaluationFileKind.PROMPT if "steps" in document and (is_prompt or (is_chain and "name" in document)) else None
    )


def _is_report(document: dict[str, Any]) -> bool:
    criteria = document.get("criteria")
    has_judge_results = isinstance(criteria, list) and any(
        isinstance(part, dict) and "judges" in part for part in criteria
    )
    return has_judge_results or bool(document.keys() & {"outcome", "agreement", "results", "cells"})
