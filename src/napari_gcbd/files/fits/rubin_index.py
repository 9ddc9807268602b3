"""Rubin's files list where each HDU begins, and their library reads by that list alone."""

from pathlib import Path

from astropy.io import fits

from napari_gcbd.files.fits.source import opened


def update(path: Path) -> None:
    """A result is not compressed as its source was, so all that follows it has moved."""
    with opened(path) as hdus:
        if not ("INDXADDR" in hdus[0].header and "INDEX" in hdus and "JSON" in hdus):
            return
    options = {"disable_image_compression": True, "output_verify": "ignore", "memmap": False}
    with fits.open(path, "update", **options) as hdus:
        for row, hdu in zip(hdus["INDEX"].data, hdus, strict=False):
            info = hdu.fileinfo()
            row["HDRADDR"], row["DATADDR"] = info["hdrLoc"], info["datLoc"]
            row["DATSIZE"], row["ZIMAGE"] = info["datSpan"], hdu.header.get("ZIMAGE", False)
            row["XTENSION"] = hdu.header.get("XTENSION", row["XTENSION"])
        for keyword, name in (("INDXADDR", "INDEX"), ("JSONADDR", "JSON")):
            hdus[0].header[keyword] = hdus[name].fileinfo()["hdrLoc"]
