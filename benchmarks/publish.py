"""Measure every table in the docs, and write it between its markers.

python benchmarks/publish.py                       # everything, afresh
python benchmarks/publish.py --resume              # go on from the results that are stored
python benchmarks/publish.py photometry.stars      # only these tables, afresh

A marker, `<!-- photometry.stars -->`, names the function in this folder that prints the table.
Its columns of targets are for whoever runs it, and are left out of the page.
"""

import io
import re
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Annotated

import stored
import torch
import typer

HERE = Path(__file__).parent
TABLE = re.compile(r"<!-- (\w+\.\w+) -->\n.*?<!-- end -->", re.DOTALL)
TARGET = re.compile(r"^ Target|[|:] met\b|\*\*missed")


def without_targets(text: str) -> str:
    """Each table, less the columns that hold a target or say whether one is met."""

    def trimmed(table: re.Match) -> str:
        rows = [line[1:-1].split("|") for line in table[0].splitlines()]
        columns = [c for c in zip(*rows, strict=True) if not TARGET.search("|".join(c))]
        return "".join(f"|{'|'.join(row)}|\n" for row in zip(*columns, strict=True))

    return re.sub(r"(?m)(^\|.*\|\n)+", trimmed, text)


def publish(name: str, page: Path) -> None:
    module, function = name.split(".")
    with redirect_stdout(io.StringIO()) as printed:
        getattr(import_module(module), function)()
    table = f"<!-- {name} -->\n{without_targets(printed.getvalue())}\n<!-- end -->"
    text = page.read_text(encoding="utf-8")
    page.write_text(TABLE.sub(lambda old: table if old[1] == name else old[0], text), "utf-8")
    print(table, flush=True)


def main(
    tables: Annotated[list[str] | None, typer.Argument()] = None, resume: bool = False
) -> None:
    pages = {
        name: page
        for page in sorted((HERE.parent / "docs").glob("*.md"))
        for name in TABLE.findall(page.read_text(encoding="utf-8"))
    }
    if unknown := set(tables or ()) - set(pages):
        raise SystemExit(f"There is no table {unknown.pop()}. Choose from {', '.join(pages)}.")
    if not resume:
        for method in (stored.OURS, stored.BASE_ALONE):
            shutil.rmtree(stored.FOLDER / method, ignore_errors=True)
    if not tables:
        subprocess.run([sys.executable, HERE / "peers" / "run.py"], check=True)
    torch.set_num_threads(1)  # as the peers have, so that processor seconds compare
    for name in tables or pages:
        publish(name, pages[name])


if __name__ == "__main__":
    typer.run(main)
