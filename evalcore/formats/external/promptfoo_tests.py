"""promptfoo's test cases: a config file, a list of tests, or a sheet with `__expected` columns."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import Field

from evalcore.errors import InputError, Problem
from evalcore.formats.external import TablesByPart
from evalcore.formats.external.promptfoo_assertions import PromptfooAssertion, convert_assertion, parse_assertion_cell
from evalcore.formats.external.records import ExternalRecord
from evalcore.tabular.problems import format_tally, quote_value
from evalcore.tabular.table import Table

type NumberedRecords = list[tuple[int, Any]]
_HANDLED_OPTIONS = ("provider", "transform", "disableDefaultAsserts")


class PromptfooTest(ExternalRecord):
    vars: dict[str, Any] | None = None
    assertions: list[dict[str, Any]] | None = Field(None, alias="assert")
    metadata: dict[str, Any] | None = None
    options: dict[str, Any] | None = None
    threshold: Any = None
    description: str | None = None


def extract_parts(table: Table, read_referenced: Callable[[str], Table]) -> TablesByPart:
    if "tests" not in table.columns:
        return {"cases": build_cases_table(table.name, _read_tests(table))}
    config = next(table.iter_records())[1]
    tests: NumberedRecords = []
    for entry in config["tests"] if isinstance(config["tests"], list) else [config["tests"]]:
        tests += _read_tests(read_referenced(entry.removeprefix("file://"))) if isinstance(entry, str) else [(0, entry)]
    cases = build_cases_table(table.name, [(0, test) for _, test in tests], config)
    if unused := [key for key in ("prompts", "providers", "scenarios") if key in config]:
        cases.notices.append(f"Only the tests were read, and not the {' or '.join(unused)}.")
    return {"cases": cases}


def _read_tests(table: Table) -> NumberedRecords:
    if {"vars", "assert"} & table.columns.keys():
        return list(table.iter_records())
    tests = []
    for line, row in table.iter_records():
        with _locate_value_errors(table.name, line, "__expected"):
            tests.append((line, _convert_row(row)))
    return tests


@contextmanager
def _locate_value_errors(file: str, line: int, field: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(Problem(str(error), file, line or None, field)) from None


def _convert_row(row: dict[str, Any]) -> dict[str, Any]:
    special = {header: str(cell) for header, cell in row.items() if header.startswith("__") and cell}
    expected = [special.pop(header) for header in list(special) if header.startswith("__expected")]
    metadata = {h.removeprefix("__metadata:"): special.pop(h) for h in list(special) if "__metadata:" in h}
    return {
        "vars": {header: cell for header, cell in row.items() if not header.startswith("__")},
        "assert": [parse_assertion_cell(cell.strip()) for cell in expected if cell.strip()],
        "metadata": metadata,
        "description": special.pop("__description", None),
        "threshold": special.pop("__threshold", None),
        "options": special,
    }


def format_case_id(index: int) -> str:
    """Return the id of the test at `index`. promptfoo identifies tests only by index, in its results too."""
    return f"test-{index + 1}"


def build_cases_table(file: str, tests: NumberedRecords, config: dict[str, Any] | None = None) -> Table:
    config = config or {}
    default = PromptfooTest.parse(config.get("defaultTest") or {}, file)
    skipped: Counter[str] = Counter()
    records = []
    for index, (line, raw_test) in enumerate(tests):
        test = PromptfooTest.parse(raw_test, file, line)
        variables = (default.vars or {}) | (test.vars or {})
        inherited = None if (test.options or {}).get("disableDefaultAsserts") is True else default.assertions
        entries = [*(inherited or []), *(test.assertions or [])]
        assertions = [
            PromptfooAssertion.parse(_resolve_reference(entry, config, file), file, line) for entry in entries
        ]
        if (default.options or {}).get("transform") or (test.options or {}).get("transform"):
            assertions = [assertion.model_copy(update={"transform": True}) for assertion in assertions]
        with _locate_value_errors(file, line, f"tests.{index}.assert"):
            checks = [check for assertion in assertions for check in convert_assertion(assertion, variables, skipped)]
        skipped.update(_list_unsupported_features(test))
        case = {"id": format_case_id(index), "brief": variables, "category": (test.metadata or {}).get("category")}
        records.append((line, case | {"assertions": checks}))
    table = Table.from_records(file, records)
    if skipped:
        table.notices.append(f"Not supported, and left out: {format_tally(skipped)}.")
    return table


def _list_unsupported_features(test: PromptfooTest) -> list[str]:
    metadata = [f"metadata {key}" for key in test.metadata or {} if key != "category" and key[:1] != "_"]
    lists = ["one test for each value of a list" for v in (test.vars or {}).values() if isinstance(v, list)]
    options = [f"the option {key}" for key in test.options or {} if key not in _HANDLED_OPTIONS]
    return [*metadata, *lists, *options, *(key for key in ("description", "threshold") if getattr(test, key))]


def _resolve_reference(entry: dict[str, Any], config: dict[str, Any], file: str) -> Any:
    if "$ref" not in entry:
        return entry
    target: Any = config
    for step in str(entry["$ref"]).removeprefix("#/").split("/"):
        if not isinstance(target, dict) or step not in target:
            raise InputError(
                Problem(f"{quote_value(entry['$ref'])} does not resolve to a key in this file", file, None, "$ref")
            )
        target = target[step]
    return target
