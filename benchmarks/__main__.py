"""Run every benchmark, one after another. Keep the machine quiet meanwhile.

uv run --group fuzz --with ppi-python python -m benchmarks
"""

import subprocess
import sys
from pathlib import Path

directory, failed = Path(__file__).parent, []
scripts = [path for path in directory.glob("[a-z]*.py") if '__name__ == "__main__"' in path.read_text("utf-8")]
for name in sorted(["sweep", *(script.stem for script in scripts)]):
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Did not finish: {', '.join(failed)}" if failed else 0)
