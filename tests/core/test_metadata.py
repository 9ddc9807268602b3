"""What the napari hub and a citation show agrees with the package."""

import tomllib
from pathlib import Path

import yaml
from npe2 import PluginManifest

from napari_gcbd.version import RELEASE

ROOT = Path(__file__).parents[2]


def test_the_citation_and_the_manifest_describe_this_release():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    manifest = PluginManifest.from_file(ROOT / "src" / "napari_gcbd" / "napari.yaml")
    assert manifest.name == citation["title"] == project["name"]
    assert (citation["version"], citation["license"]) == (RELEASE, project["license"])
    assert citation["authors"] == project["authors"]
    assert "Framework :: napari" in project["classifiers"]
