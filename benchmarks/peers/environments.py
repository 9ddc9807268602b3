"""Build the peers' environments, apart from the project's and from each other."""

import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = Path(os.environ.get("GCBD_PEERS_ENV", HERE.parents[1] / ".venv-peers"))
# Aydin pins TensorFlow 2.8 and scikit-image 0.18, and the latter has no wheels after Python 3.9.
PYTHON = {"main": "3.11", "aydin": "3.9"}


def _create(folder: Path, version: str) -> None:
    python = shutil.which(f"python{version}")
    # A pyenv shim is on the path even when its version is not active.
    if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
        command = [python, "-m", "venv", folder]
    elif conda := shutil.which("micromamba") or shutil.which("conda"):
        packages = [f"python={version}", "pip"]
        command = [conda, "create", "-qy", "-p", folder, "-c", "conda-forge", *packages]
    else:
        raise SystemExit(f"{folder} needs python{version}, micromamba or conda on the path.")
    subprocess.run(command, check=True)


def python_of(name: str, root: Path) -> Path:
    """The environment's interpreter, after building it if it is absent or its pins changed."""
    folder = root.resolve() / name
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    pins = HERE / f"requirements-{name}.txt"
    if not python.exists():
        _create(folder, PYTHON[name])
    if not installed.exists() or installed.read_text() != pins.read_text():
        # The pins are complete, and pip's resolver backtracks for many minutes on Aydin's.
        install = [python, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "-r", pins]
        subprocess.run(install, check=True)
        shutil.copyfile(pins, installed)
    return python
