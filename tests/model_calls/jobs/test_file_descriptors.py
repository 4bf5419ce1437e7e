import json
import subprocess

import pytest

from testkit.processes import EXECUTABLE
from tests.judging.support import write_judge, write_outputs


@pytest.mark.parametrize(("ulimit_option", "min_peak"), [("-Sn", 256), ("-n", 150)])
def test_concurrency_256_completes_under_256_open_files(standin, installed, tmp_path, ulimit_option, min_peak):
    def shorten_later_calls(recorded):
        standin.latency = 2 if standin.calls <= 256 else 0

    standin.fault = shorten_later_calls
    installed("push", "--run", "r", "--outputs", write_outputs(tmp_path, 300))
    arguments = ["judge", "--run", "r", "--judge", write_judge(tmp_path), "--concurrency", "256"]
    shell = ["sh", "-c", f'ulimit {ulimit_option} 256 && exec "$@"', "sh"]
    result = subprocess.run(
        [*shell, EXECUTABLE, *arguments, "--wait", "--json"],
        env=installed.env | standin.env,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert result.returncode == 0, result.stderr
    assert (json.loads(result.stdout)["scored"], standin.calls) == (300, 300)
    assert standin.peak_in_flight >= min_peak
