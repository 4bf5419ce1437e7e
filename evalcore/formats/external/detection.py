"""Recognise another tool's file by its headers."""

from collections.abc import Callable
from functools import partial

from evalcore.formats.external import ARCHIVE_PART_FIELD, TablesByPart
from evalcore.tabular.table import Table
lazy from evalcore.formats.external import (
    deepeval,
    eval_lab,
    label_studio,
    promptfoo_results,
    promptfoo_tests,
    run_archive,
)


def detect_format(
    table: Table, read_referenced: Callable[[str], Table]
) -> tuple[str, Callable[[Table], TablesByPart]] | None:
    """Return the format's description and converter, or None. `read_referenced` opens a file that `table` names."""
    headers = table.columns.keys()
    if ARCHIVE_PART_FIELD in headers:
        return "an evalsite run archive", run_archive.extract_parts
    if {"annotations", "data"} <= headers or {"annotation_id", "annotator", "lead_time"} <= headers:
        return "a Label Studio export", label_studio.extract_parts
    if {"testRunData"} == headers or {"testCases", "conversationalTestCases"} & headers:
        return "a DeepEval test run", deepeval.extract_parts
    if {"variants", "cases", "cells"} <= headers:
        return "an eval-lab run", eval_lab.extract_parts
    if "results" in headers and {"evalId", "config", "stats"} & headers:
        return "promptfoo's results", promptfoo_results.extract_parts
    if {"output", "output_id", "case_id"} & headers:
        return None
    is_config = "tests" in headers and {"prompts", "providers", "defaultTest"} & headers
    is_sheet = any(header.startswith(("__expected", "__description", "__metadata")) for header in headers)
    if is_config or is_sheet or {"vars", "assert"} & headers:
        return "promptfoo's tests", partial(promptfoo_tests.extract_parts, read_referenced=read_referenced)
    return None
