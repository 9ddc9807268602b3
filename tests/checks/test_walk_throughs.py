import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from synthetic import BASE

from napari_gcbd import presets


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "standard", BASE)

    def run(name):
        names, page = {}, (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
        for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(code, names)
        assert names["report"].passed, names["report"]
        assert len(list(tmp_path.glob("*.html"))) == 1
        return SimpleNamespace(**names)

    return run


def test_the_microscopy_page_runs_and_its_comments_hold(run_page):
    page = run_page("microscopy.md")
    assert page.gain == pytest.approx(4, rel=0.1)
    assert page.read_noise == pytest.approx(5, rel=0.3)
    assert page.after == pytest.approx(page.before, rel=0.01)
    assert (page.low < page.high).all()


def test_the_astronomy_page_runs_and_its_comments_hold(run_page):
    page = run_page("astronomy.md")
    assert page.trusted.sum() > 50
    assert abs(page.change) < 0.02
    assert page.wrong < page.right / 5
