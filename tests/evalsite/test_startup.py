import pytest


@pytest.mark.process
def test_push_imports_no_unrelated_modules(installed):
    (installed.directory / "outputs.csv").write_text("case_id,input,output\na,Hello,Hi\n")

    pushed = installed("push", "--run", "first", "--outputs", "outputs.csv", PYTHONVERBOSE="1")

    assert pushed.returncode == 0
    loaded = {line.split("'")[1] for line in pushed.stderr.splitlines() if line.startswith("import '")}
    assert "cases.runs.api_views" in loaded
    assert not loaded & {
        "numpy",
        "psycopg",
        "rest_framework.serializers",
        "celery",
        "labeling.assignments.api_views",
        "reporting.runs.views",
    }
