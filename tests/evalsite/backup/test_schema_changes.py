"""Upgrades and restores between the first release and a later version that has renamed tables."""

import json
import shutil
import zipfile

import pytest
from django.db.migrations.loader import MigrationLoader

from cases.models import Case
from projects.models import Project, Token
from tests.evalsite.backup.scripts import LOAD_FIRST_RELEASE
from tests.support.erasure import CASE, NEIGHBOUR

pytestmark = pytest.mark.process

RENAME_MIGRATION = """
from django.db import migrations

def query_default_alias(apps, schema_editor):
    apps.get_model({label!r}).objects.count()

class Migration(migrations.Migration):
    dependencies = {dependencies!r}
    operations = [
        migrations.AlterModelTable({name!r}, {table!r}),
        migrations.RunPython(query_default_alias, migrations.RunPython.noop),
    ]
"""
WRITE_CURRENT_BACKUP = """
restore_backup(backup, overwrite=False)
archive.write_backup(Path("current.zip").resolve())
"""
ERASE_AND_REVOKE = f"""
initialize_runtime()
from django.utils import timezone
from evalsite.privacy.services import ErasureRequest, erase_case
from projects.access import get_operator_access
access = get_operator_access("default")
access.project.tokens.update(revoked_at=timezone.now())
dataset_id = access.project.datasets.get(name="tasks").pk
erase_case(access, ErasureRequest(dataset_id=dataset_id, case={CASE!r}, confirm={CASE!r}))
"""
RESTORE_AND_REPORT = f"""
import json
from projects.models import Token
restore_backup(Path("current.zip"), overwrite=True)
print(json.dumps({{
    "erased_text": sorted(find_columns_containing("zq{CASE}zq")),
    "has_other_text": bool(find_columns_containing("zq{NEIGHBOUR}zq")),
    "valid_tokens": Token.objects.filter(revoked_at=None).count(),
    "is_renamed": "renamed_case" in connection.introspection.table_names(),
}}))
"""


@pytest.fixture
def later_version(tmp_path):
    """A copy of two apps, with migrations that rename the tables of cases, tokens and projects."""
    dependencies = MigrationLoader(None).graph.leaf_nodes()
    for index, meta in enumerate(model._meta for model in (Case, Token, Project)):
        package, table = tmp_path / "later" / meta.app_label, f"renamed_{meta.model_name}"
        if not package.exists():
            shutil.copytree(meta.app_config.path, package)
        (package / "migrations" / f"999{index}_rename.py").write_text(
            RENAME_MIGRATION.format(label=meta.label, name=meta.model_name, table=table, dependencies=dependencies)
        )
        with (package / "models.py").open("a") as module:
            module.write(f"{meta.object_name}._meta.db_table = {table!r}\n")
        dependencies = [(meta.app_label, f"999{index}_rename")]
    return tmp_path / "later"


@pytest.mark.slow
def test_restore_preserves_revocations_when_live_database_predates_a_table_rename(run_python, later_version):
    run_python(WRITE_CURRENT_BACKUP + ERASE_AND_REVOKE)

    report = json.loads(run_python(RESTORE_AND_REPORT, later_version))

    assert report == {"erased_text": [], "has_other_text": True, "valid_tokens": 0, "is_renamed": True}


@pytest.mark.slow
def test_erasure_rewrites_the_pre_upgrade_copy_at_its_own_schema(run_python, later_version, installed):
    run_python(LOAD_FIRST_RELEASE + ERASE_AND_REVOKE, later_version)

    (safety_copy,) = (installed.directory / "home" / "backups").iterdir()
    content = zipfile.Path(safety_copy, "evalsite.sqlite3").read_bytes()
    assert f"zq{CASE}zq".encode() not in content
    assert f"zq{NEIGHBOUR}zq".encode() in content
    # This version is now the older one, and cannot read the renamed tables.
    roll_back = f"""
import pytest
from evalcore.errors import UnavailableError
with pytest.raises(UnavailableError, match="--ignore-unreadable"):
    restore_backup(backup, overwrite=True)
assert "renamed_case" in connection.introspection.table_names()
restore_backup(Path({str(safety_copy)!r}), overwrite=True, ignore_unreadable=True)
print(len(find_columns_containing("zq{CASE}zq")), "renamed_case" in connection.introspection.table_names())
"""
    assert run_python(roll_back).split() == ["0", "False"]
