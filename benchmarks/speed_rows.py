"""The rows of the speed table. `speed.py` runs this file in a process that has every core."""

import sys
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import plain_search
import torch
from data import PEAK, Pair, header, pairs, quiet, row, verdict
from peers import live
from timing import cores, large_image, movie, timed
from torch.utils.flop_counter import FlopCounterMode

import napari_gcbd as gcbd
from napari_gcbd.devices import has_bf16
from napari_gcbd.paper.blocks import smooth_corners

IMAGES = ("Confocal_MICE_4", "TwoPhoton_MICE_4", "WideField_BPAE_G_4")  # one from each microscope
SOME_PLANES = np.s_[2::4]  # of the movie: BM3D takes minutes on them all
RUNS = 3
ON_CPU = {"device": "cpu", "progress": quiet}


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


def _better(measure: str, ours: float, peer: str, theirs: float, least: float) -> Row:
    cells = measure, f"{ours:.2f} dB", f"{peer}: {theirs:.2f} dB", f"{ours - theirs:+.2f} dB"
    return Row(*cells, f"> {least:g} dB", ours - theirs > least)


def _psnr(scored: list[Pair], results: list[np.ndarray] | np.ndarray) -> float:
    return float(np.mean([p.psnr(result) for p, result in zip(scored, results, strict=True)]))


@cache
def _images() -> list[Pair]:
    return [next(pairs("fmd", f"{name}.*")) for name in IMAGES]


@cache
def _peer(name: str) -> tuple[np.ndarray, np.ndarray]:
    planes = np.stack([p.noisy for p in _images()]) if name == "n2v" else movie()[SOME_PLANES]
    return live.run(name, planes)


@cache
def _model(preset: str) -> gcbd.Model:
    return gcbd.fit(movie(), "TYX", preset=preset, **ON_CPU)


@cache
def _apply_seconds(preset: str, neighbours: str | None = None) -> float:
    """On the movie if `neighbours` is given, and else on the large image."""
    apply = partial(_model(preset).apply, **ON_CPU)
    if neighbours:
        return timed(partial(apply, movie(), "TYX", neighbours=neighbours), RUNS)[0]
    return timed(partial(apply, large_image()), RUNS)[0]


def _rates(preset: str) -> dict[str, float]:
    """Pixels a second."""
    return {
        "2048² image": large_image().size / _apply_seconds(preset),
        "stack, plane by plane": movie().size / _apply_seconds(preset, "off"),
    }


def preview() -> Iterator[Row]:
    runs = [timed(partial(gcbd.preview, p.noisy, **ON_CPU), 5) for p in _images()]
    (seconds, results), (theirs, their_seconds) = zip(*runs, strict=True), _peer("n2v")
    yield _faster("First preview, time", np.mean(seconds), "Noise2Void", their_seconds.mean(), 100)
    scores = _psnr(_images(), results), _psnr(_images(), theirs)
    yield _better("First preview, PSNR", scores[0], "Noise2Void", scores[1], 1.5)


def standard() -> Iterator[Row]:
    seconds = np.mean([timed(partial(gcbd.denoise, p.noisy, **ON_CPU))[0] for p in _images()])
    yield _faster("`standard`, all four stages", seconds, "Noise2Void", _peer("n2v")[1].mean(), 1)


def quick() -> Iterator[Row]:
    """Each plane's reference is the mean of the others, so no score may borrow from those."""
    stack = movie()

    def denoise(neighbours: str) -> np.ndarray:
        model = gcbd.fit(stack, "TYX", preset="quick", **ON_CPU)
        return model.apply(stack, "TYX", neighbours=neighbours, **ON_CPU)

    seconds, result = timed(partial(denoise, "off"), RUNS)
    theirs, their_seconds = _peer("bm3d")
    bm3d = f"BM3D, projected from {len(theirs)} planes", their_seconds.mean() * len(stack)
    title = f"`quick`, fit and apply on {len(stack)} planes"
    yield _faster(f"{title}, plane by plane", seconds, *bm3d, 10)
    yield _faster(f"{title}, with neighbours", timed(partial(denoise, "auto"))[0], *bm3d, 10)
    others = (stack.sum(0, dtype=float) - stack) / (len(stack) - 1)
    everywhere = np.ones(stack.shape[1:], bool)
    scored = [Pair("", *both, PEAK["eb3"], everywhere) for both in zip(stack, others, strict=True)]
    ours, theirs = (_psnr(scored[SOME_PLANES], one) for one in (result[SOME_PLANES], theirs))
    yield _better("`quick`, plane by plane, PSNR on BM3D's planes", ours, "BM3D", theirs, 0)


def apply() -> Iterator[Row]:
    """The peers have one rate for both inputs: their median over planes of the movie."""
    peers = {"DnCNN-B, fp32": "dncnn", "BM3D": "bm3d"}
    rates = {title: movie()[0].size / np.median(_peer(key)[1]) for title, key in peers.items()}
    for preset, targets in (("standard", (10, 40)), ("quick", (25, 100))):
        for title, ours in _rates(preset).items():
            for (peer, theirs), target in zip(rates.items(), targets, strict=True):
                least = target if has_bf16() else target / 2
                yield Row(
                    f"`apply`, `{preset}`, {title}",
                    f"{ours / 1e6:.3g} Mpx/s",
                    f"{peer}: {theirs / 1e6:.3g} Mpx/s",
                    f"{ours / theirs:.1f}× as fast",
                    f"≥ {least:g}×",
                    ours >= least * theirs,
                )


def neighbours() -> Iterator[Row]:
    title = "`apply`, `standard`, with neighbours"
    if not _model("standard").plan(movie(), "TYX", **ON_CPU).borrowing.axes:
        yield Row(title, "did not borrow", "", "", "≤ 2×", False)
        return
    both, alone = (_apply_seconds("standard", way) for way in ("auto", "off"))
    cells = f"{both:.3g} s", f"Plane by plane: {alone:.3g} s", f"{both / alone:.2f}× as long"
    yield Row(title, *cells, "≤ 2×", both <= 2 * alone)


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
    flops, best = _flops_per_pixel(_model("standard")), _matmul_rate(dtype)
    for image, rate in _rates("standard").items():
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


ROWS = (preview, standard, quick, apply, neighbours, matmul, search, data, napari)


def main(names: list[str], targets: bool) -> None:
    known = {rows.__name__: rows for rows in ROWS}
    if unknown := set(names) - set(known):
        raise SystemExit(f"There is no row {unknown.pop()}. Choose from {', '.join(known)}.")
    precision = "with" if has_bf16() else "without"
    print(f"\nWall time on {cores()} cores {precision} bf16; torch {torch.__version__}.")
    titles = ["Measure", "GCBD", "Peer, in the same run", "Ratio"]
    if targets:
        titles += ["Target", ""]
    header(*titles)
    for name in names or known:
        for *cells, met in known[name]():
            cells.append("" if met is None else verdict(met))
            row(*cells[: len(titles)])


if __name__ == "__main__":
    main([name for name in sys.argv[1:] if name != "--targets"], "--targets" in sys.argv)
