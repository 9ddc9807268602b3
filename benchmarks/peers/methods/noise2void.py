"""CAREamics' Noise2Void, trained on the one image or movie that it then denoises.

It trains until it stops improving. Its own validation loss is too noisy to tell that, so the test
here hides the same pixels each time.
"""

import tempfile

import numpy as np
import torch
from careamics import CAREamist
from careamics.config.factories import create_advanced_n2v_config
from lightning import Callback, seed_everything
from lightning.pytorch.plugins import Precision

_STEPS = 100  # between tests
_LEAST_GAIN = 0.001  # of the loss, which is mostly the noise's own variance
_PATIENCE, _DROPS = 2, 1  # tests without a gain, after which the rate drops; and how often it does
_MASKED = 2.0  # percent. Ten times the default, which learns as much in far fewer steps
_STRIDE = 4  # of the U-Net


class UntilNoGain(Callback):
    def __init__(self, image: np.ndarray) -> None:
        rng, sides = np.random.default_rng(0), (512, 512) if image.ndim == 2 else (16, 96, 96)
        kept = [
            min(n, most) // _STRIDE * _STRIDE for n, most in zip(image.shape, sides, strict=True)
        ]
        middle = [slice((n - k) // 2, (n + k) // 2) for n, k in zip(image.shape, kept, strict=True)]
        self.values = torch.from_numpy((image[*middle] - image.mean()) / image.std())
        self.hidden = torch.from_numpy(rng.random(kept) < 2 * _MASKED / 100)
        self.masked = torch.where(self.hidden, self.values.roll((2, 3), (-2, -1)), self.values)
        self.best, self.idle, self.drops = np.inf, 0, 0

    @torch.no_grad()
    def on_train_batch_end(self, trainer, module, *_) -> None:
        if trainer.global_step % _STEPS:
            return
        with trainer.precision_plugin.forward_context():
            predicted = module.model.eval()(self.masked[None, None])[0, 0]
        module.model.train()
        loss = (predicted - self.values)[self.hidden].square().mean().item()
        self.idle = 0 if loss < (1 - _LEAST_GAIN) * self.best else self.idle + 1
        self.best = min(self.best, loss)
        print(f"Step {trainer.global_step}: {loss:.5f}", flush=True)
        if self.idle == _PATIENCE:
            trainer.should_stop = self.drops == _DROPS
            self.idle, self.drops = 0, self.drops + 1
            trainer.optimizers[0].param_groups[0]["lr"] /= 8


def denoise(noisy: np.ndarray) -> np.ndarray:
    """A grey plane, or a movie or volume."""
    seed_everything(1)
    image, is_plane = noisy.astype(np.float32), noisy.ndim == 2
    has_bf16 = torch.cpu._is_avx512_bf16_supported()
    config = create_advanced_n2v_config(
        experiment_name="peer",
        data_type="array",
        axes="YX" if is_plane else "ZYX",
        # These two have no default. A plane's are those of the documentation's example.
        patch_size=(64, 64) if is_plane else (16, 32, 32),
        batch_size=8 if is_plane else 1,
        num_epochs=10**6,
        masked_pixel_percentage=_MASKED,
        optimizer_params={"lr": 1e-3},
        lr_scheduler="StepLR",
        lr_scheduler_params={"step_size": 10**6},
        trainer_params={"precision": "bf16-mixed" if has_bf16 else 32, "limit_val_batches": 0},
        checkpoint_params={"save_top_k": 0},
        n_val_patches=1,
        num_workers=0,
        seed=1,
    )
    whole = np.pad(image, [(0, -length % _STRIDE) for length in image.shape], "reflect")
    with tempfile.TemporaryDirectory() as folder:
        careamist = CAREamist(
            config, work_dir=folder, callbacks=[UntilNoGain(image)], enable_progress_bar=False
        )
        careamist.model.to(
            memory_format=torch.channels_last if is_plane else torch.channels_last_3d
        )
        careamist.train(train_data=image)
        careamist.trainer.save_checkpoint(last := f"{folder}/last.ckpt")
        # Predictions in 16 bits would round a bright image's noise away.
        careamist.trainer.strategy.precision_plugin = Precision()
        (result,), _ = careamist.predict(whole, checkpoint=last)
    return result.reshape(whole.shape)[*map(slice, image.shape)]
