"""A batch as the `gcbd` command that would run it."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from napari_gcbd.batch.options import BatchOptions


def arguments(
    model: Path | None, sources: Sequence[Path], out: str, options: BatchOptions
) -> list[str]:
    """With a switch for each option that is not at its default. Callbacks have none."""
    words = ["gcbd", "denoise"] if model is None else ["gcbd", "apply", str(model.absolute())]
    words += [str(source.absolute()) for source in sources]
    words += ["-o", out]
    for field in fields(options):
        value, name = getattr(options, field.name), field.name.replace("_", "-")
        if value == field.default or callable(value):
            continue
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        else:
            words += [f"--{name}", str(value)]
    return words


def quoted(words: Sequence[str], powershell: bool = os.name == "nt") -> str:
    """For a POSIX shell, or for PowerShell: no quoting keeps cmd.exe from expanding a name."""
    return " ".join(map(_for_powershell, words)) if powershell else shlex.join(words)


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\-]+", word):
        return word
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"  # it takes curly quotes as quotes
