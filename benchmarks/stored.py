"""Results that took long to make, kept so that several tables share them and a run can resume."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from data import Pair, quiet

import napari_gcbd as gcbd

FOLDER = Path(__file__).with_name("results") / "images"
OURS, BASE_ALONE = "gcbd", "gcbd_base"
BASE = gcbd.Recipe(gan_steps=0, tuning_steps=0)


def remembered(name: str, measure: Callable[[], Any]) -> Any:
    path = FOLDER / OURS / "figures" / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def stack_model(name: str, stack: np.ndarray, axes: str) -> gcbd.Model:
    """The `standard` model of one stack."""
    path = FOLDER / OURS / "stacks" / f"{name}.gcbd"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        gcbd.fit(stack, axes, progress=quiet).save(path)
    return gcbd.load(path)


def forget(pattern: str) -> None:
    for path in (FOLDER / OURS).glob(pattern):
        path.unlink()


def _path(method: str, name: str, pair: Pair) -> Path:
    return FOLDER / method / name / f"{pair.name}.npy"


def _denoise(method: str, name: str, pair: Pair) -> None:
    start, path = time.process_time(), _path(method, name, pair)
    model = gcbd.fit(pair.noisy, preset="standard" if method == OURS else BASE, progress=quiet)
    result = model.apply(
        pair.noisy, check="off", verdict=False, progress=quiet
    )  # as `gcbd.denoise` does
    seconds = time.process_time() - start
    path.parent.mkdir(parents=True, exist_ok=True)
    if method == OURS:
        model.save(path.with_suffix(".gcbd"), overwrite=True)
    path.with_suffix(".json").write_text(json.dumps({"cpu_seconds": seconds}))
    np.save(path, result)


def result(method: str, name: str, pair: Pair) -> np.ndarray | None:
    """Each image fitted and denoised alone. None where a peer was not run on it."""
    path = _path(method, name, pair)
    if method in (OURS, BASE_ALONE) and not path.exists():
        _denoise(method, name, pair)
    return np.load(path) if path.exists() else None


def seconds(method: str, name: str, pair: Pair) -> float:
    return json.loads(_path(method, name, pair).with_suffix(".json").read_text())["cpu_seconds"]


def model(name: str, pair: Pair) -> gcbd.Model:
    """The `standard` model of one image."""
    result(OURS, name, pair)
    return gcbd.load(_path(OURS, name, pair).with_suffix(".gcbd"))
