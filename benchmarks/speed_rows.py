"""The speed tables. `speed.py` runs this file in a process that has every core."""

import sys
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import plain_search
import speed_units
import torch
from data import header, quiet, row, verdict
from speed_units import ON_CPU, RUNS, UNJUDGED
from stored import BASE
from timing import cores, large_image, movie, timed
from torch.utils.flop_counter import FlopCounterMode

import napari_gcbd as gcbd
from napari_gcbd.learning.devices import has_bf16
from napari_gcbd.paper.blocks import smooth_corners


class Row(NamedTuple):
    measure: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def _faster(measure: str, ours: float, peer: str, theirs: float, least: float | None = None) -> Row:
    cells = measure, f"{ours:.3g} s", f"{peer}: {theirs:.3g} s", f"{theirs / ours:.1f}× as fast"
    return Row(*cells, f"≥ {least:g}×", theirs >= least * ours) if least else Row(*cells)


@cache
def _model() -> gcbd.Model:
    return gcbd.fit(movie(), "TYX", preset=BASE, **ON_CPU)


def _flops_per_pixel(model: gcbd.Model) -> float:
    """Counted on a plane with no halo: work on halos is a cost, and earns no credit."""
    (denoiser,) = model.denoisers.values()
    plane = torch.zeros(1, 1, 256, 256)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        denoiser.network(plane, plane, denoiser.table.maps(plane))
    return denoiser.options.views * counter.get_total_flops() / plane.numel()


def _matmul_rate(dtype: torch.dtype) -> float:
    """The best of several sizes and tries."""
    squares = [torch.randn(side, side).to(dtype) for side in (512, 1024, 2048, 4096)]
    return max(2 * len(a) ** 3 / timed(partial(torch.mm, a, a))[0] for a in squares * RUNS)


def matmul() -> Iterator[Row]:
    name, dtype = ("bf16", torch.bfloat16) if has_bf16() else ("fp32", torch.float32)
    flops, best = _flops_per_pixel(_model()), _matmul_rate(dtype)
    apply = partial(_model().apply, neighbours="off", **UNJUDGED)
    for image, values, axes in (("2048²", large_image(), "YX"), ("20 × 512²", movie(), "TYX")):
        rate = values.size / timed(partial(apply, values, axes), RUNS)[0]
        ours, title = flops * rate, f"Share of the matrix-multiply rate, {image}"
        cells = f"{ours / 1e9:.0f} GFLOP/s", f"`torch.mm`, {name}: {best / 1e9:.0f} GFLOP/s"
        yield Row(title, *cells, f"{ours / best:.0%}", "≥ 60%", ours >= 0.6 * best)


def search() -> Iterator[Row]:
    image, paper = plain_search.photographs(), gcbd.Paper()
    seconds, corners = timed(partial(smooth_corners, image[None], paper), 5)
    plain, expected = timed(partial(plain_search.plain_loop, image, paper))
    early, _ = timed(partial(plain_search.plain_loop, image, paper, give_up=True), RUNS)
    whole, blocks = timed(partial(gcbd.extract_blocks, image, preset=paper, progress=quiet), RUNS)
    if not corners.tolist() == expected == sorted([p.top, p.left] for p in blocks.places):
        raise SystemExit("The search and the plain loop found different blocks.")
    title = f"Paper's block search, 4096², the same {len(expected)} blocks"
    yield _faster(title, seconds, "Plain loop", plain, 50)
    yield _faster("The same search", seconds, "Loop that stops at a patch's first failure", early)
    yield _faster(
        "All of `extract_blocks`, with reading and cutting", whole, "Plain loop", plain, 50
    )


def data() -> Iterator[Row]:
    from training_step import data_share

    share = data_share()
    yield Row("Share of a training step making data", f"{share:.0%}", "", "", "< 15%", share < 0.15)


def napari() -> Iterator[Row]:
    from responsiveness import measure

    found = measure()
    wait, stall = found["preview_seconds"], 1000 * found["longest_stall_seconds"]
    yield Row("Button to first preview in napari", f"{wait:.2f} s", "", "", "< 3 s", wait < 3)
    yield Row("Event loop's longest stall", f"{stall:.0f} ms", "", "", "≤ 100 ms", stall <= 100)
    for title, key in (("napari's start", "napari_start"), ("`gcbd --help`", "help")):
        loaded = found[f"torch_at_{key}"]
        yield Row(f"torch imported by {title}", "yes" if loaded else "no", "", "", "no", not loaded)


ROWS = (matmul, search, data, napari)


def main(names: list[str], targets: bool) -> None:
    known = {rows.__name__: rows for rows in (*speed_units.PARTS, *ROWS)}
    if unknown := set(names) - set(known):
        raise SystemExit(f"There is no row {unknown.pop()}. Choose from {', '.join(known)}.")
    precision = "with" if has_bf16() else "without"
    print(f"\nWall time on {cores()} cores {precision} bf16; torch {torch.__version__}.")
    chosen = [known[name] for name in names or known]
    if parts := [rows for rows in chosen if rows in speed_units.PARTS]:
        speed_units.table(parts, targets)
    titles = ["Measure", "GCBD", "Against", "Ratio"]
    if targets:
        titles += ["Target", ""]
    header(*titles)
    for rows in filter(ROWS.__contains__, chosen):
        for *cells, met in rows():
            cells.append("" if met is None else verdict(met))
            row(*cells[: len(titles)])


if __name__ == "__main__":
    main([name for name in sys.argv[1:] if name != "--targets"], "--targets" in sys.argv)
