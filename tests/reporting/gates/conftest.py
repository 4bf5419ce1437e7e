import json

import pytest


@pytest.fixture
def gate(cli, tmp_path):
    """Runs the command. The result has its JSON as `report`."""

    def run_gate(run, policy, *arguments):
        (tmp_path / "policy.yaml").write_text(policy if isinstance(policy, str) else json.dumps(policy, indent=1))
        result = cli("gate", "--run", run, "--policy", tmp_path / "policy.yaml", "--json", *arguments)
        result.report = json.loads(result.stdout or "null")
        return result

    return run_gate
