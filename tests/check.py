"""Run every check: ruff on all the code, mypy on the source, then pytest with any arguments."""

import subprocess
import sys
from pathlib import Path

CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["pytest", *sys.argv[1:]])

if __name__ == "__main__":
    root = Path(__file__).parents[1]
    statuses = [subprocess.call([sys.executable, "-m", *check], cwd=root) for check in CHECKS]
    sys.exit(any(statuses))
