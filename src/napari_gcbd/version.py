"""The version: the release, and a hash of the code, since most installs come from a clone."""

import hashlib
from pathlib import Path

RELEASE = "0.2.0"
_TEXT, _DATA = (".py",), (".safetensors", ".png")


def version_of(package: Path) -> str:
    """Equal for two installs only if they hold the same code and weights."""
    files = {
        file.relative_to(package).as_posix(): file
        for file in package.rglob("[!.]*")
        if file.suffix in _TEXT + _DATA
    }
    digest = hashlib.sha256()
    for name, file in sorted(files.items()):
        content = file.read_bytes()
        if file.suffix in _TEXT:
            content = content.replace(b"\r\n", b"\n")  # as git checks it out on Windows
        digest.update(f"{name} {len(content)}\n".encode())
        digest.update(content)
    return f"{RELEASE}+{digest.hexdigest()[:8]}"


__version__ = version_of(Path(__file__).parent)
