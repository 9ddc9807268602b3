"""The model and image under test, paired as `Model.apply` pairs them."""

from dataclasses import dataclass

import torch

from napari_gcbd.arrays.channels import Channel, read_sample
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.evidence.check import Outcome, Remark
from napari_gcbd.evidence.trial import Trial
from napari_gcbd.model.model import Match
from napari_gcbd.model.plan import Plan
from napari_gcbd.network.trunk import STRIDE
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.borrowing import Borrowing

SAMPLE_PIXELS = 2**18  # of each channel
_MOST_PLANES = 32


@dataclass(frozen=True)
class Subject:
    plan: Plan

    @property
    def match(self) -> Match:
        return self.plan.match

    @property
    def planes(self) -> Planes:
        return self.plan.planes.sites

    @property
    def borrowing(self) -> Borrowing:
        return self.plan.borrowing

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

    def trials(self, channel: Channel, device: torch.device, monitor: Monitor) -> list[Trial]:
        """Windows spread over one channel, denoised."""
        planes, sampler, trials = self.planes, self.match.model.samplers[channel], []
        pixels = min(SAMPLE_PIXELS, _MOST_PLANES * planes.height * planes.width)
        for window in read_sample([planes], channel.index, pixels, STRIDE, monitor):
            monitor.check()
            stretch = self.plan.stretch_at(window.region, channel, device)
            trials.append(Trial.in_stretch(stretch, stretch.wanted.start, sampler))
        return trials
