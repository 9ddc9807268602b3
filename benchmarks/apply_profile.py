"""Where `model.apply` spends its time: torch's profile, on one thread so that the parts add up.

python benchmarks/apply_profile.py [PRESET]
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from data import header, quiet, row
from timing import large_image, movie, timed
from torch.profiler import ProfilerActivity, profile

import napari_gcbd as gcbd
from napari_gcbd.presets import PRESETS


def _profiled(work: Callable[[], object]) -> tuple[float, Counter]:
    """Wall seconds, and those of each torch operation that no other one called."""
    work()
    every_thread = torch.profiler._ExperimentalConfig(profile_all_threads=True)
    with profile(activities=[ProfilerActivity.CPU], experimental_config=every_thread) as profiler:
        seconds, _ = timed(work)
    operations = Counter()
    for event in profiler.events():
        if event.cpu_parent is None:
            operations[event.name.rpartition("::")[2]] += event.cpu_time_total / 1e6
    return seconds, operations


def _is_convolution(name: str) -> bool:
    return "conv" in name and "convert" not in name


def shares(preset: str = "standard") -> None:
    stack = movie()
    untrained = replace(PRESETS[preset], gan_steps=0, tuning_steps=0)  # it is applied no faster
    model = gcbd.fit(stack, "TYX", preset=untrained, progress=quiet)
    apply = partial(model.apply, device="cpu", verdict=False, progress=quiet)
    parts = "Convolutions", "Other torch operations", "The rest", "Largest of the other operations"
    torch.set_num_threads(1)
    header(f"`{preset}`, one thread", "Seconds", *parts)
    for title, work in (
        ("2048² image", partial(apply, large_image())),
        ("Stack, plane by plane", partial(apply, stack, "TYX", neighbours="off")),
        ("Stack, with neighbours", partial(apply, stack, "TYX")),
    ):
        seconds, operations = _profiled(work)
        others = Counter({k: v for k, v in operations.items() if not _is_convolution(k)})
        split = operations.total() - others.total(), others.total(), seconds - operations.total()
        largest = ", ".join(f"`{name}` {own / seconds:.0%}" for name, own in others.most_common(3))
        row(title, seconds, *(f"{part / seconds:.0%}" for part in split), largest)


if __name__ == "__main__":
    shares(*sys.argv[1:])
