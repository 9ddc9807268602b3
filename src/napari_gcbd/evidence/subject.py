"""The model and image under test, paired as `Model.apply` pairs them."""

from dataclasses import dataclass
from functools import partial

import torch

from napari_gcbd.arrays.channels import Channel, read_sample
from napari_gcbd.arrays.neighbours import beside
from napari_gcbd.arrays.planes import Planes, Region
from napari_gcbd.denoiser.channel import NeighbourPlanes
from napari_gcbd.evidence.check import Outcome, Remark
from napari_gcbd.evidence.trial import Trial
from napari_gcbd.matching import sampling
from napari_gcbd.matching.following import PlaneAdapter
from napari_gcbd.model.model import Match
from napari_gcbd.model.tile import followed
from napari_gcbd.network.trunk import STRIDE
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.borrowing import Borrowing

SAMPLE_PIXELS = 2**18  # of each channel
_MOST_PLANES = 32


@dataclass(frozen=True)
class Subject:
    match: Match
    planes: Planes
    device: torch.device
    borrowing: Borrowing

    @property
    def fit(self) -> Remark | None:
        """Where the comparison could not tell, the noise check stands in for it."""
        outcomes = {"same": Outcome.PASSED, "adapted": Outcome.PASSED, "different": Outcome.FAILED}
        if (outcome := outcomes.get(self.match.outcome)) is None:
            return None
        # Whether the model has that noise right is the next check's question.
        same = "Its noise is like that of the images that the model was fitted on."
        sentence = same if self.match.outcome == "same" else self.match.sentence
        return Remark("Does this model fit this image?", outcome, sentence)

    def follower(self) -> PlaneAdapter | None:
        return self.match.follower(self.planes)

    def trials(self, channel: Channel, monitor: Monitor) -> list[Trial]:
        """Windows spread over one channel, denoised."""
        model, planes, follower = self.match.model, self.planes, self.follower()
        denoiser, trials = model.denoisers[channel].on(self.device), []
        pixels = min(SAMPLE_PIXELS, _MOST_PLANES * planes.height * planes.width)
        for window in read_sample([planes], channel.index, pixels, STRIDE, monitor):
            monitor.check()
            read = partial(sampling.read_sample, planes, window.region.plane)
            changes = follower.follow(window.region.plane, channel.index, read) if follower else {}
            own = followed(denoiser, channel, changes)
            values, neighbour_planes = (
                window.values[channel.span],
                self._neighbour_planes(channel, window.region),
            )
            if (variance := planes.read_variance(window.region)) is not None:
                variance = variance[channel.span]
            trials.append(
                Trial.of(own, model.samplers[channel], values, neighbour_planes, variance)
            )
        return trials

    def _neighbour_planes(self, channel: Channel, region: Region) -> NeighbourPlanes | None:
        axis, patterns = self.borrowing.axis, self.borrowing.patterns
        if axis is None or channel not in patterns:
            return None
        others = [own and self.planes.read(own) for own in beside(self.planes, region, axis)]
        return NeighbourPlanes(others, patterns[channel]).cut(channel.span)
