"""Parse each file with the reader that commands use, then check the references between files."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from cases.checks.spec import CaseSpec
from cases.checks.text import contains_phrase, fold_text
from cases.parsers import read_cases
from evalcore.errors import EvalsiteError, InputError, Problem
from evalcore.formats.score_sheets import read_rubric
from evalcore.rubric_spec import RubricSpec, normalize_name
from evalcore.schema import InputSchema
from evalcore.tabular.problems import format_value_list, quote_value
from evalcore.tabular.source import InputSource
from evalsite.lint.credentials import find_credentials
from evalsite.lint.discovery import EvaluationFileKind, detect_file_kind, list_files
from judging.spec import JudgeFile
from model_calls.templating import PromptSpec, read_prompt
from prompts.generation.suite_config import read_suite
from prompts.generation.template_fields import check_placeholders
from prompts.prompt_review.manifest import (
    FileName,
    ReviewCaseFile,
    ReviewRubricFile,
    read_document_file,
    read_manifest,
    read_text_file,
)
from prompts.prompt_review.suites import NonBlankText
from reporting.gates.policy import GatePolicy


@dataclass
class LintReport:
    checked: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def lint_paths(paths: Sequence[Path]) -> LintReport:
    """References must stay inside the root: the single directory in `paths`, else the working directory if it
    contains them all, else their common parent.
    """
    files = [file for path in paths for file in (list_files(path) if path.is_dir() else [path])]
    if len(paths) == 1 and paths[0].is_dir():
        return Linter(paths[0], files).run()
    root = Path(os.path.commonpath([path.resolve().parent for path in paths]))
    return Linter(Path.cwd() if root.is_relative_to(Path.cwd()) else root, files).run()


class Linter:
    def __init__(self, root: Path, paths: list[Path]) -> None:
        self.root = root.resolve()
        self.kinds = {path: kind for path in paths if (kind := detect_file_kind(path))}
        self.report = LintReport()
        self.fixtures = {path.resolve(): path for path in self.kinds}
        self.manifest_files: dict[Path, set[Path]] = {}  # by each valid manifest's directory
        self.cases: dict[Path, list[CaseSpec]] = {}
        self.judges: dict[str, list[RubricSpec]] = {}  # the rubric of each judge file, by judge name
        self.contracted_prompts: set[Path] = set()

    def run(self) -> LintReport:
        if not self.kinds:
            raise InputError(
                Problem("contains no cases, rubrics, prompts, judges, policies or manifests", str(self.root))
            )
        # Order matters: later checks use what earlier checks loaded.
        checks: dict[EvaluationFileKind, Callable[[Path], object]] = {
            EvaluationFileKind.MANIFEST: self._check_manifest,
            EvaluationFileKind.REVIEW_CASE: self._check_review_case,
            EvaluationFileKind.REVIEW_RUBRIC: lambda path: read_document_file(ReviewRubricFile, path),
            EvaluationFileKind.RUBRIC: self._check_rubric,
            EvaluationFileKind.JUDGE: self._check_judge,
            EvaluationFileKind.POLICY: self._check_policy,
            EvaluationFileKind.CONFIG: lambda path: read_suite(InputSource.from_path(path)),
            EvaluationFileKind.CASES: self._load_cases,
            EvaluationFileKind.CONTRACT: self._check_contract,
            EvaluationFileKind.PROMPT: self._check_prompt,
        }
        for kind, check in checks.items():
            for path in (path for path, file_kind in self.kinds.items() if file_kind is kind):
                self.report.checked[kind] += 1
                with self._collect_errors():
                    check(self._require_inside_root(path, "it is a link that", path))
        for resolved, path in self.fixtures.items():
            if resolved.is_relative_to(self.root) and path.suffix != ".xlsx":
                with suppress(EvalsiteError):  # an undecodable file was reported above
                    self.report.problems += find_credentials(read_text_file(path), str(path))
        self.report.problems = list(dict.fromkeys(self.report.problems))
        return self.report

    @contextmanager
    def _collect_errors(self) -> Iterator[None]:
        try:
            yield
        except EvalsiteError as error:
            self.report.problems += error.problems

    def _require_inside_root(self, path: Path, description: str, file: Path, key: str | None = None) -> Path:
        if not path.resolve().is_relative_to(self.root):
            raise InputError(Problem(f"{description} resolves outside the directory", str(file), field=key))
        return path

    def _resolve_reference(self, file: Path, key: str, name: str) -> Path:
        path = self._require_inside_root(file.parent / name, name, file, key)
        if not path.is_file():
            raise InputError(Problem(f"there is no file {name}", str(file), field=key))
        self.fixtures.setdefault(path.resolve(), path)
        return path

    def _check_manifest(self, path: Path) -> None:
        referenced = {file for suite in read_manifest(path).suites.values() for file in suite.files}
        self.manifest_files.setdefault(path.parent.resolve(), set()).update(referenced)
        for file in sorted(referenced):
            self.fixtures.setdefault(file, path.parent / file.relative_to(path.parent.resolve()))

    def _check_review_case(self, path: Path) -> None:
        # Scan every file for credentials, including those that the case does not reference.
        for file in list_files(path.parent, include_hidden=True):
            self.fixtures.setdefault(file.resolve(), file)
        read_document_file(ReviewCaseFile, path)
        resolved = path.resolve()
        enclosing = [
            referenced for directory, referenced in self.manifest_files.items() if resolved.is_relative_to(directory)
        ]
        if enclosing and not any(resolved in referenced for referenced in enclosing):
            raise InputError(Problem("is not listed in the manifest, so it is never reviewed", str(path)))

    def _check_rubric(self, path: Path) -> None:
        self._check_levels(read_rubric(InputSource.from_path(path)), path)

    def _check_levels(self, rubric: RubricSpec, path: Path) -> None:
        """Report undescribed ordinal levels: as a warning if all lack a description, otherwise as an error."""
        for index, criterion in enumerate(rubric.criteria):
            undescribed = [level.value for level in criterion.levels if not level.description.strip()]
            if undescribed and criterion.scale.is_graded:
                message = f"{criterion.id} has no description for level {', '.join(undescribed)}"
                findings = self.report.warnings if len(undescribed) == len(criterion.levels) else self.report.problems
                findings.append(Problem(message, str(path), field=f"criteria.{index}.levels"))

    def _check_judge(self, path: Path) -> None:
        judge = read_document_file(JudgeFile, path)
        rubrics = self.judges.setdefault(judge.name, [])
        if isinstance(judge.rubric, dict):
            rubric, file = RubricSpec.parse(judge.rubric, str(path)), path
        else:
            rubric = read_rubric(InputSource.from_path(file := self._resolve_reference(path, "rubric", judge.rubric)))
        rubrics.append(rubric)
        if not any(kind is EvaluationFileKind.RUBRIC and known.samefile(file) for known, kind in self.kinds.items()):
            self._check_levels(rubric, file)

    def _check_policy(self, path: Path) -> None:
        """An unknown judge is only a warning, because it may be stored on the server."""
        for index, rule in enumerate(read_document_file(GatePolicy, path).soft):
            if self.judges and rule.judge not in self.judges:
                message = f"no judge here is named {quote_value(rule.judge)}; there is {format_value_list(self.judges)}"
                self.report.warnings.append(Problem(message, str(path), field=f"soft.{index}.judge"))
            if criteria := {
                normalize_name(c.id): c for rubric in self.judges.get(rule.judge, ()) for c in rubric.criteria
            }:
                unknown = [("criterion", f"{rule.judge} has no such criterion; it has {format_value_list(criteria)}")]
                errors = (
                    rule.iter_scale_errors(criteria[key])
                    if (key := normalize_name(rule.criterion)) in criteria
                    else unknown
                )
                self.report.problems += (
                    Problem(fault, str(path), field=f"soft.{index}.{name}") for name, fault in errors
                )

    def _load_cases(self, path: Path) -> list[CaseSpec]:
        if path.resolve() not in self.cases:
            self.cases[path.resolve()] = read_cases(InputSource.from_path(path))
        return self.cases[path.resolve()]

    def _check_contract(self, path: Path) -> None:
        contract = read_document_file(PromptContract, path)
        file = self._resolve_reference(path, "prompt", contract.prompt)
        prompt = read_prompt(InputSource.from_path(file))
        text = "\n".join(f"{step.system}\n{step.template}" for step in prompt.steps)
        self.report.problems += find_violations(contract, text, str(file), path.name)
        if contract.cases:
            self.contracted_prompts.add(file.resolve())
            check_placeholders(
                prompt, self._load_cases(self._resolve_reference(path, "cases", contract.cases)), str(file)
            )

    def _check_prompt(self, path: Path) -> None:
        prompt = read_prompt(InputSource.from_path(path))
        if path.resolve() not in self.contracted_prompts and any(prompt.iter_case_fields()):
            self._check_against_any_cases(prompt, path)

    def _check_against_any_cases(self, prompt: PromptSpec, path: Path) -> None:
        """For a prompt without a contract, require that at least one cases file fills its placeholders."""
        errors = []
        for cases in self.cases.values():
            try:
                return check_placeholders(prompt, cases, str(path))
            except InputError as error:
                errors.append(error.problems)
        if errors:
            raise InputError(min(errors, key=len))
        self.report.warnings.append(Problem("has placeholders, but no cases to check them against", str(path)))


class PromptContract(InputSchema):
    """Paths are relative to the contract's directory."""

    prompt: FileName
    cases: FileName | None = Field(None, description="Every one of these must fill the prompt's placeholders.")
    must_contain: list[NonBlankText] = []
    must_not_contain: list[NonBlankText] = []

    @model_validator(mode="after")
    def _require_a_rule(self) -> Self:
        if not (self.must_contain or self.must_not_contain or self.cases):
            raise ValueError("at least one of must_contain, must_not_contain and cases is required")
        return self


def find_violations(contract: PromptContract, text: str, prompt_file: str, contract_file: str) -> Iterator[Problem]:
    """Phrases match as in the hard checks: whole words, ignoring letter case and whitespace."""
    folded = fold_text(text)
    for phrase in contract.must_contain:
        if not contains_phrase(folded, phrase):
            yield Problem(f"does not contain {phrase!r}, which {contract_file} requires", prompt_file)
    for phrase in contract.must_not_contain:
        if contains_phrase(folded, phrase):
            yield Problem(f"contains {phrase!r}, which {contract_file} forbids", prompt_file)
