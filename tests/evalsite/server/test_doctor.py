import json

import pytest

from evalcore.errors import InputError
from evalsite.environment import get_database_settings, get_positive_int, get_public_url
from model_calls.jobs.heartbeat import record_heartbeat
from testkit.processes import find_free_port


@pytest.fixture
def doctor(cli, monkeypatch):
    monkeypatch.setattr("evalsite.cli.commands.doctor.setup_django", lambda: None)

    def run_doctor():
        result = cli("doctor", "--json")
        checks = json.loads(result.stdout)["checks"]
        return result.exit_code, {check["check"]: f"{check['status']}: {check['detail']}" for check in checks}

    return run_doctor


def test_doctor_passes_and_prints_no_key_when_healthy(doctor, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "s3cret")
    record_heartbeat("one", ["demo", "anthropic"])
    exit_code, checks_by_name = doctor()
    assert (exit_code, checks_by_name["worker"]) == (0, "ok: 1 running, with anthropic, demo")
    assert checks_by_name["database"].endswith("is up to date")
    assert "s3cret" not in str(checks_by_name)


def test_doctor_fails_and_pages_warn_when_a_job_has_no_worker(doctor, project, web):
    assert doctor()[0] == 0
    assert "No worker" not in web.get("/p/default/settings/").text
    project.jobs.create(kind="judge", provider="anthropic", model_id="some-model", total=1)
    assert doctor()[0] == 4
    assert "No worker is running" in web.get("/p/default/settings/").text
    record_heartbeat("one", ["demo"])
    assert "ANTHROPIC_API_KEY" in doctor()[1]["worker"]


def test_doctor_fails_without_printing_the_password_when_broker_is_down(doctor, settings):
    settings.REDIS_URL = f"redis://:s3cret@127.0.0.1:{find_free_port()}/0"
    exit_code, checks_by_name = doctor()
    assert (exit_code, checks_by_name["broker"][:6], "s3cret" in str(checks_by_name)) == (4, "failed", False)


@pytest.mark.parametrize("variable", [("OPENAI_BASE_URL", "localhost:8080"), ("OPENAI_API_KEY", "s3cret\n")])
def test_doctor_names_a_malformed_provider_variable(doctor, monkeypatch, variable):
    monkeypatch.setenv(*variable)
    assert doctor()[1]["openai"].startswith(f"failed: {variable[0]}")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EVALSITE_PUBLIC_URL", "evals.example.com"),
        ("EVALSITE_PUBLIC_URL", "https://example.com/evals"),
        ("EVALSITE_WEB_THREADS", "0"),
        ("EVALSITE_DATABASE_URL", "mysql://me:s3cret@db/evalsite"),
        ("EVALSITE_DATABASE_URL", "postgres://me:s3cret#@db/evalsite"),
    ],
)
def test_environment_error_names_the_invalid_variable(monkeypatch, tmp_path, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name) as raised:
        get_public_url(), get_positive_int("EVALSITE_WEB_THREADS", 8), get_database_settings(tmp_path)
    assert "s3cret" not in str(raised.value)
