import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import napari_gcbd as gcbd

NAME = "<script>alert('a & b')</script> \udcff.tif"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_reads_in_order_and_keeps_a_name_as_text(report, tmp_path):
    replace(report, name=NAME).save(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags
    assert "<script>alert('a & b')</script>" in page.text
    assert (page.tags.count("svg"), len(page.addresses)) == (1, 4)
    assert all(address.startswith("data:image/png") for address in page.addresses)
    parts = (
        report.verdict,
        "What was removed",
        "Error of added spots",
        "Settings",
        report.methods,
    )
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert not re.search(r"[\" ,]nan\b", (tmp_path / "report.html").read_text("utf-8"))


def test_a_page_replaces_nothing_unasked(report, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("mine")
    with pytest.raises(gcbd.GCBDError, match="exists"):
        report.save(path)
    with pytest.raises(gcbd.GCBDError, match=r"ends in \.html"):
        report.save(tmp_path / "image.tif", overwrite=True)
    assert path.read_text() == "mine"
    report.save(path, overwrite=True)
    assert report.headline in path.read_text("utf-8")
