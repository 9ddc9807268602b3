"""Running a stage from napari's console, which shares the viewer's thread.

napari and Qt are imported only when called, so that `from napari_gcbd import *` stays without.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from napari_gcbd.arrays.layers import seen_in
from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin.status import STAGES

if TYPE_CHECKING:
    from napari_gcbd.plugin.jobs import Job

_ADD_LAYERS = ("denoise", "extract_blocks", "apply", "combine")
_FUNCTIONS = (*_ADD_LAYERS, "train_noise_model", "train_denoiser", "fit", "report")


def in_background(
    stage: Callable[..., Any] | str, *args: Any, viewer: Any = None, **options: Any
) -> "Job":
    """Run a stage without freezing napari, and add its layer or its entry in `results`.

    Parameters
    ----------
    stage
        `denoise`, `fit`, `extract_blocks`, `train_noise_model`, `train_denoiser`, `report`,
        `combine` or a model's `apply`; or its name. The other arguments are that function's. Images
        must be layers, and those that are the channels of one file count as one image. An earlier
        stage's result may be given by its name. `progress` and `stop` are called on the viewer's
        thread.
    viewer
        Left out, the current one.

    Returns
    -------
    A job with `state`, `cancel()` and, once done, `result`: the new layer or layers, the report,
    or the new name in `results`.

    Examples
    --------
    >>> job = gcbd.in_background(gcbd.denoise, viewer.layers[0], preset="quick")  # doctest: +SKIP
    """
    import napari

    from napari_gcbd.plugin import sources, stages

    name = stage if isinstance(stage, str) else getattr(stage, "__name__", repr(stage))
    if name not in _FUNCTIONS:
        raise GCBDError(f"{name!r} is not a stage. Pass one of {', '.join(_FUNCTIONS)}.")
    viewer = sources.bare(napari.current_viewer() if viewer is None else viewer)
    if viewer is None:
        raise GCBDError("No napari viewer is open. Open one, or call the function directly.")
    if hasattr(stage, "__self__"):
        args = (stage.__self__, *args)
    if name in _ADD_LAYERS:
        args = (viewer, *args)
    progress, stop = options.pop("progress", None), options.pop("stop", None)
    with seen_in(viewer):
        job = getattr(stages, name)(*args, **options)
    if progress is not None:
        job.listeners.append(progress)
    if stop is not None:
        job.changed.connect(lambda: job.cancel() if stop() else None)
    _show_activity(job)
    return job


def _show_activity(job: "Job") -> None:
    from napari.utils import notifications, progress

    bar = progress(total=0, desc="GCBD")

    def update() -> None:
        if bar.total != job.status.goal:  # a new stage, with its own time left
            bar.reset()
            bar.total = job.status.goal
            bar.set_description(STAGES.get(job.status.stage, "GCBD"))
        bar.update(job.status.done - bar.n)

    def close() -> None:
        bar.close()
        if job.state == "failed":
            notifications.show_error(job.error)

    job.changed.connect(update)
    job.ended.connect(close)
