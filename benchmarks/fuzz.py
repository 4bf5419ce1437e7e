"""schemathesis against our own schema, on a local server with the sample project.

    uv run --group fuzz python -m benchmarks.fuzz

It fails on a 5xx, or on a reply that the schema does not allow. The argument is the examples for each operation.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2

from benchmarks.harness import clear_provider_variables, run_command, start_server, use_scratch_directory

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# These would take away the data, or the token, that the other operations need.
DESTRUCTIVE = "^(delete|erase|remove|revoke|withdraw)_|retention|_member$"


def run_schemathesis(
    directory: Path, url: str, token: str, known_ids: bool, examples: str, phases: str, destructive: str
) -> int:
    """With `known_ids`, ids and names are the sample project's, so that requests get past the 404."""
    addresses = httpx2.get(f"{url}/api/v1/schema/").json()["paths"]
    ids = {name for address in addresses for name in re.findall(r"{(\w+_id|number)}", address)} if known_ids else ()
    config = directory / "schemathesis.toml"
    config.write_text("\n".join(["[parameters]", '"path.project" = "demo"', *(f'"path.{name}" = 1' for name in ids)]))
    words = [
        *(str(Path(sys.executable).with_name("schemathesis")), "--config-file", str(config)),
        *("run", f"{url}/api/v1/schema/", "--header", f"Authorization: Bearer {token}", "--checks", CHECKS),
        *("--seed", "8", "--generation-database", "none", "--max-redirects", "0", "--warnings", "off"),
        *("--suppress-health-check", "all", "--no-shrink", "--continue-on-failure"),
        *("--max-examples", examples, "--phases", phases, f"--{destructive}-operation-id-regex", DESTRUCTIVE),
    ]
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzz_hooks.py"))} if known_ids else {}
    return subprocess.run(words, cwd=directory, env=os.environ | hooks, check=False).returncode


def main(examples: str = "25", phases: str = "coverage,fuzzing") -> int:
    clear_provider_variables()
    os.environ["EVALSITE_REQUESTS_PER_MINUTE"] = "1000000"
    with use_scratch_directory() as directory, start_server("demo", "--no-browser") as running:
        token = run_command("token", "create", "--project", "demo", "--role", "owner").stdout.strip()
        passes = [(False, "2", "fuzzing", "exclude"), (True, examples, phases, "exclude")]
        passes.append((True, examples, "fuzzing", "include"))
        return max([run_schemathesis(directory, running.url, token, *each) for each in passes])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
