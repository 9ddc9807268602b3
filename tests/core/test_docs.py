import re
from pathlib import Path

import numpy as np
from synthetic import BRIEF, blobs, gain_db, noisy

from napari_gcbd import presets


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "standard", BRIEF)
    truth = np.stack([blobs(seed=seed) for seed in range(2)])
    names = {"stack": noisy(truth)}
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, names)
    assert gain_db(names["clean"], names["stack"], truth) > 9
    np.testing.assert_array_equal(names["model"].apply(names["stack"]), names["clean"])


def test_every_marked_table_names_a_benchmark_and_is_filled():
    root = Path(__file__).parents[2]
    pages = "".join(page.read_text(encoding="utf-8") for page in (root / "docs").glob("*.md"))
    tables = re.findall(r"<!-- (\w+)\.(\w+) -->\n(.*?)<!-- end -->", pages, re.DOTALL)
    assert tables
    for module, function, content in tables:
        source = (root / "benchmarks" / f"{module}.py").read_text(encoding="utf-8")
        assert f"\ndef {function}(" in source
        assert content.strip(), f"{module}.{function} is empty"
