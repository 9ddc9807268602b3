"""What became of a batch's files: in brief, in a sentence, and as CSV."""

import csv
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from napari_gcbd.batch.options import FileUpdate
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.files.atomic import whole_file
from napari_gcbd.files.paths import Sources
from napari_gcbd.progress import printable

_STATES = {"failed": "No result", "in a set": "Part of a set"}


def in_brief(update: FileUpdate) -> str:
    if update.outcome is not None:
        return str(update.outcome)
    return _STATES.get(update.state, update.state.capitalize())


def summary(updates: Collection[FileUpdate]) -> str:
    counts = Counter(update.outcome for update in updates if update.output)
    tried = counts.total() + sum(update.state == "failed" for update in updates)
    warned = counts[Outcome.DOUBTFUL] + counts[Outcome.FAILED]
    return (
        f"{counts.total()} of {tried} files have a result: {counts[Outcome.PASSED]} passed, "
        f"{counts[Outcome.UNTESTED]} not fully checked, {warned} with a warning."
    )


def write(updates: Collection[FileUpdate], path: Path, overwrite: bool) -> None:
    Sources(file for own in updates for file in (own.source, own.output) if file).check(path)
    # Excel takes a file without the byte-order mark for the system's own code page.
    with (
        whole_file(path, overwrite) as scratch,
        scratch.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        rows = csv.writer(file, quoting=csv.QUOTE_ALL)
        rows.writerow(["File", "Folder", "Result", "Verdict", "Output"])
        for own in updates:
            cells = own.source.name, own.source.parent, in_brief(own), own.sentence, own.output
            rows.writerow(_as_text(str(cell or "")) for cell in cells)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell)
