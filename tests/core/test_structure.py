import ast
from graphlib import TopologicalSorter
from pathlib import Path

import napari_gcbd as gcbd

SOURCE = Path(gcbd.__file__).parent


def imported_by(path):
    """Anywhere in it: also inside functions, and for types alone."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_files_import_each_other_in_a_circle():
    files = {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): path
        for path in SOURCE.rglob("*.py")
    }
    graph = {name: files.keys() & imported_by(path) for name, path in files.items()}
    assert "napari_gcbd.model.plan" in graph["napari_gcbd.model.model"]
    assert set(TopologicalSorter(graph).static_order()) == set(files)
