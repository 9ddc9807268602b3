import re
from pathlib import Path

import numpy as np
from synthetic import BASE, BRIEF, blobs, gain_db, noisy

import napari_gcbd as gcbd
from napari_gcbd import presets

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "standard", BRIEF)
    truth = np.stack([blobs(seed=seed) for seed in range(2)])
    names = {"stack": noisy(truth)}
    for code in examples("python.md"):
        exec(code, names)
    assert gain_db(names["clean"], names["stack"], truth) > 9
    np.testing.assert_array_equal(names["model"].apply(names["stack"]), names["clean"])


def test_the_files_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "standard", BASE)
    gcbd.write("stack.ome.tif", gcbd.Image(noisy(blobs()), "YX", scale=(0.5, 0.5)))
    (code,) = examples("files.md")
    exec(code, names := {})
    (result,) = gcbd.read("clean.ome.tif")
    assert (result.provenance.model, result.scale) == (names["model"].fingerprint, (0.5, 0.5))
    assert gain_db(result.data, noisy(blobs()), blobs()) > 9


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page.name}: {name}#{anchor}"


def test_every_marked_table_names_a_benchmark_and_is_filled():
    pages = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    tables = re.findall(r"<!-- (\w+)\.(\w+) -->\n(.*?)<!-- end -->", pages, re.DOTALL)
    assert tables
    for module, function, content in tables:
        path = ROOT / "benchmarks" / module
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        source = path.read_text(encoding="utf-8")
        assert f"\ndef {function}(" in source or f"\n{function} = partial(" in source
        assert content.strip(), f"{module}.{function} is empty"
