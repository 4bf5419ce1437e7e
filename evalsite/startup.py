"""Process initialization: Django setup and database upgrade."""

import os
import sys
from functools import cache
from importlib import import_module

import django

from evalweb.storage_errors import translate_storage_errors
lazy from evalsite.backup.schema_versions import get_applied_migrations, get_known_migrations
lazy from evalsite.backup.upgrade import upgrade_database


def setup_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "evalsite.settings"
    with translate_storage_errors():
        django.setup()


@cache
def initialize_runtime() -> None:
    """Set up Django and apply pending migrations. An up-to-date database costs two queries."""
    setup_django()
    _import_rest_framework()
    with translate_storage_errors():
        if get_applied_migrations() != get_known_migrations():
            upgrade_database()


def _import_rest_framework() -> None:
    """Import DRF with its own imports made lazy. Its unused serializers take a fifth of a short command to load."""
    mode, import_filter = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda importer, *_: importer.startswith(("rest_framework.", "evalsite.api_formats")))
    sys.set_lazy_imports("all")
    try:
        for module_name in ("views", "response", "pagination"):
            import_module(f"rest_framework.{module_name}")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(import_filter)
