"""What a recipe does in each stage, for one channel."""

from collections.abc import Sequence
from typing import Protocol

from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.pairs import TrainingData
from napari_gcbd.learning.loop import Run
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.paper.method import PaperMethod
from napari_gcbd.presets import Grain, Paper, Settings
from napari_gcbd.progress import Monitor
from napari_gcbd.stages.default import DefaultMethod


class Method(Protocol):
    block_side: int
    stride: int  # of the blocks
    overlap: int  # of the windows that are searched
    why_no_blocks: str

    def find_blocks(
        self,
        windows: list[Window],
        images: list[Planes],
        channel: Channel,
        grain: Grain,
        monitor: Monitor,
    ) -> tuple[BlockSet | None, list[Window]]:
        """The blocks, and the windows that they were cut from."""

    def review(self, sets: Sequence[BlockSet], images: list[Planes], monitor: Monitor) -> None:
        """Warn of whatever the blocks show, or refuse them."""

    def edit_blocks(
        self,
        found: BlockSet,
        windows: list[Window],
        kept: NDArray,
        drawn: list[Window],
        images: list[Planes],
    ) -> BlockSet | None:
        """`kept` masks the blocks, and the user says that `drawn` is pure noise."""

    def needs_training(self, blocks: BlockSet) -> bool:
        """`fit` asks this. The stage functions train whenever they are called."""

    def forecast(self, sets: Sequence[BlockSet], run: Run, with_gan: bool) -> str:
        """What to tell the user before the GAN is trained, or before the denoiser is."""

    def train_gan(self, blocks: BlockSet, seed: int, run: Run) -> Sampler: ...

    def denoiser_steps(self) -> int: ...

    def train_denoiser(self, data: TrainingData, run: Run) -> ChannelDenoiser: ...


def method_for(settings: Settings) -> Method:
    return PaperMethod(settings) if isinstance(settings, Paper) else DefaultMethod(settings)
