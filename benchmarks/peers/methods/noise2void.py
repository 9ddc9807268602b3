"""CAREamics' Noise2Void, trained on the one image that it then denoises."""

import tempfile

import numpy as np
from careamics import CAREamist
from careamics.config.factories import create_advanced_n2v_config
from lightning import seed_everything


def denoise(noisy: np.ndarray) -> np.ndarray:
    seed_everything(1)
    image, colour = noisy.astype(np.float32), noisy.ndim == 3
    config = create_advanced_n2v_config(
        experiment_name="peer",
        data_type="array",
        axes="YXC" if colour else "YX",
        n_channels=image.shape[-1] if colour else None,
        # These two have no default; the values are those of the documentation's example.
        patch_size=(64, 64),
        batch_size=8,
        num_workers=0,
        seed=1,
    )
    with tempfile.TemporaryDirectory() as folder:
        careamist = CAREamist(config, work_dir=folder, enable_progress_bar=False)
        careamist.train(train_data=image)
        (result,), _ = careamist.predict(image)
    return result.reshape(noisy.shape)
