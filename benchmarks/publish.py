"""Measure every table in the docs, and write it between its markers.

python benchmarks/publish.py                       # everything, afresh
python benchmarks/publish.py --resume              # go on from the results that are stored
python benchmarks/publish.py photometry.stars      # only these tables, afresh

A marker, `<!-- photometry.stars -->`, names the function in this folder that prints the table.
That function prints figures alone. Targets are for the scripts, when they are run by hand.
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


def publish(name: str, page: Path) -> None:
    module, function = name.split(".")
    with redirect_stdout(io.StringIO()) as printed:
        getattr(import_module(module), function)()
    table = f"<!-- {name} -->\n{printed.getvalue()}\n<!-- end -->"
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
