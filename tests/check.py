"""Run every check: ruff on all the code, mypy on the source, then pytest with any arguments."""

import os
import subprocess
import sys
from pathlib import Path

# Each worker takes its tests in order, so fixtures are shared, and helps the other when it is done.
PYTEST = ["pytest", "-n", "2", "--dist", "worksteal", *sys.argv[1:]]
CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], PYTEST)

if __name__ == "__main__":
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests' images are too small for more
    root = Path(__file__).parents[1]
    statuses = [subprocess.call([sys.executable, "-m", *check], cwd=root) for check in CHECKS]
    sys.exit(any(statuses))
