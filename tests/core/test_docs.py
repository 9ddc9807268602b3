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
