"""A migration's result does not depend on the version of the code that applies it."""

import ast
import sys
from importlib import import_module
from itertools import product
from pathlib import Path

from cases.content_hash import get_task, hash_content

REPOSITORY_ROOT = Path(__file__).parents[3]


def test_migrated_content_hash_equals_the_live_hash():
    migration = import_module("cases.migrations.0003_item_content_hash")
    briefs, texts = [None, {}, {"topic": "Café", "limits": [1, 2.5]}], [None, "", "Grüße\n"]
    for brief, case_input, reference, text, text_b in product(briefs, texts, texts, texts[1:], texts):
        expected = hash_content("case", "item", get_task(brief, case_input), reference, text, text_b)
        assert migration.hash_row("case", "item", brief, case_input, reference, text, text_b) == expected


def test_migrations_import_no_application_code_except_field_classes():
    modules = set()
    for path in REPOSITORY_ROOT.glob("*/migrations/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add("." * node.level + (node.module or ""))
    libraries = {"django", "pydantic_core", *sys.stdlib_module_names}
    assert {module for module in modules if module.partition(".")[0] not in libraries} == {"projects.fields"}
