"""Read a review manifest and the case, request, context and rubric files that it references."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, cast

from pydantic import Field, StringConstraints

from evalcore.errors import InputError, Problem
from evalcore.rubric_spec import Name
from evalcore.schema import InputSchema
from evalcore.tabular.decoding import decode_text
from evalcore.tabular.documents import read_spec
from evalcore.tabular.source import InputSource
from prompts.prompt_review.suites import NonBlankText, ReviewCase, ReviewCriterion

FileName = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$", max_length=1000)]


class ManifestPromptEntry(InputSchema):
    """The files of a suite's prompt, relative to the repository root. They are concatenated."""

    files: list[FileName] = Field(min_length=1)


class ManifestFile(InputSchema):
    schema_version: Literal[1] = 1
    cases: list[FileName] = Field(min_length=1)
    prompts: dict[Name, ManifestPromptEntry] = {}


class ReviewRubricFile(InputSchema):
    schema_version: Literal[1] = 1
    id: Name
    criteria: list[ReviewCriterion] = Field(min_length=1)


class ReviewCaseFile(InputSchema):
    schema_version: Literal[1] = 1
    id: Name
    prompt: Name
    description: str = ""
    request_file: FileName
    context_files: list[FileName] = []
    rubric_files: list[FileName] = Field(min_length=1)
    expected: dict[NonBlankText, Any] = {}
    ground_truth: dict[NonBlankText, Any] = {}


@dataclass
class SuiteFixtures:
    cases: list[ReviewCase] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)


@dataclass
class ReviewManifest:
    path: Path
    suites: dict[str, SuiteFixtures]
    prompts: dict[str, list[str]]


def resolve_contained_file(directory: Path, name: str, file: Path, field: str) -> Path:
    """Return `directory / name`. Raise InputError unless it exists and resolves inside `directory`."""
    pure_path = PureWindowsPath(name)  # parses both separators and drive letters
    path = directory / name
    if pure_path.anchor or ".." in pure_path.parts or not path.resolve().is_relative_to(directory.resolve()):
        raise InputError(Problem(f"{name} is outside the directory {directory}", str(file), field=field))
    if not path.is_file():
        raise InputError(Problem(f"there is no file {name}", str(file), field=field))
    return path


def read_document_file[Document: InputSchema](schema: type[Document], path: Path) -> Document:
    return read_spec(InputSource.from_path(path), schema)


def read_text_file(path: Path) -> str:
    return decode_text(cast(bytes, InputSource.from_path(path).data), str(path))


def read_manifest(path: Path) -> ReviewManifest:
    """Read every case before raising, so that one InputError lists all problems."""
    manifest_file = read_document_file(ManifestFile, path)
    suites: dict[str, SuiteFixtures] = {}
    problems: list[Problem] = []
    seen_ids: set[str] = set()
    for index, name in enumerate(manifest_file.cases):
        try:
            case_path = resolve_contained_file(path.parent, name, path, f"cases.{index}")
            suite, case, files = _read_case(case_path, path.parent)
        except InputError as error:
            problems += error.problems
            continue
        if case.id in seen_ids:
            problems.append(Problem(f"another case has the id {case.id}", str(case_path), field="id"))
        seen_ids.add(case.id)
        fixtures = suites.setdefault(suite, SuiteFixtures())
        fixtures.cases.append(case)
        fixtures.files.update(file.resolve() for file in files)
    if not problems:
        unused = manifest_file.prompts.keys() - suites.keys()
        problems = [Problem("no case uses this prompt", str(path), field=f"prompts.{name}") for name in unused]
    if problems:
        raise InputError(dict.fromkeys(problems))
    return ReviewManifest(path, suites, {name: entry.files for name, entry in manifest_file.prompts.items()})


def _read_case(path: Path, root: Path) -> tuple[str, ReviewCase, list[Path]]:
    entry = read_document_file(ReviewCaseFile, path)
    request = resolve_contained_file(path.parent, entry.request_file, path, "request_file")
    context = {name: resolve_contained_file(path.parent, name, path, "context_files") for name in entry.context_files}
    rubrics = [resolve_contained_file(root, name, path, "rubric_files") for name in entry.rubric_files]
    content = {
        **entry.model_dump(include={"id", "description", "expected", "ground_truth"}),
        "request": read_text_file(request),
        "context": {name: read_text_file(file) for name, file in context.items()},
        "criteria": [row for file in rubrics for row in read_document_file(ReviewRubricFile, file).criteria],
    }
    files = [path, request, *context.values(), *rubrics]
    return entry.prompt, ReviewCase.parse(content, str(path)), files
