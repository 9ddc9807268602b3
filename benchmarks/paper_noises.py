"""BSD68 with the paper's noises. As there, blocks come from other noisy images."""

from functools import partial

import data
import numpy as np
from data import blur_psnr, header, quiet, row
from stored import BASE, remembered

import napari_gcbd as gcbd

# The published networks, for fewer and smaller steps.
SHORT_PAPER = gcbd.Paper(gan_steps=600, gan_batch=8, epochs=10, patches_per_epoch=4000, batch=4)
CASES = ((data.gaussian, 15), (data.gaussian, 25), (data.mixture, 15), (data.mixture, 25))


def _psnr(noise, strength: float, preset) -> float:
    others, tests = data.paper_protocol(noise, strength)
    learned = gcbd.train_noise_model(
        gcbd.extract_blocks(others, preset=preset, progress=quiet), progress=quiet
    )
    given = preset in ("thorough", SHORT_PAPER)
    clean = data.clean_images("train400")[len(others) :] if given else None
    model = gcbd.train_denoiser(learned, clean, progress=quiet)
    # The check would stop a few of the most textured photographs, and all are to be scored.
    apply = partial(model.apply, check="warn", verdict=False, progress=quiet)
    return np.mean([t.psnr(apply(t.noisy)) for t in tests])


def measured(noise, strength: float, preset) -> float:
    name = f"bsd68_{noise.__name__}_{strength}_{'base' if preset is BASE else preset}"
    return remembered(name, partial(_psnr, noise, strength, preset))


def scores() -> None:
    header("BSD68, PSNR", *(f"{noise.__name__.title()} {s}" for noise, s in CASES))
    row("Noisy", *(np.mean([t.psnr(t.noisy) for t in data.paper_protocol(*c)[1]]) for c in CASES))
    row("Best Gaussian blur (not blind)", *(blur_psnr(data.paper_protocol(*c)[1]) for c in CASES))
    row("Base weights alone", *(measured(*case, BASE) for case in CASES))
    for preset in ("standard", "thorough"):
        row(f"`{preset}`", *(measured(*case, preset) for case in CASES))


def generated_noise() -> None:
    """The `standard` noise model's draws for the test images, against the true noise on them."""
    header("Generated against true noise", "Mean, as a share of σ", "Standard deviation")
    for noise, strength in CASES:
        others, tests = data.paper_protocol(noise, strength)
        learned = gcbd.train_noise_model(
            gcbd.extract_blocks(others, progress=quiet), progress=quiet
        )
        made = np.concatenate(
            [learned.sample(t.reference, seed=i).ravel() for i, t in enumerate(tests)]
        )
        true = np.concatenate([(t.noisy - t.reference).ravel() for t in tests])
        bias, spread = (made.mean() - true.mean()) / true.std(), made.std() / true.std() - 1
        row(f"{noise.__name__.title()} {strength}", f"{bias:+.2%}", f"{spread:+.2%}")


def shortened_paper() -> None:
    tests = data.paper_protocol(data.gaussian, 25)[1]
    header("BSD68, Gaussian 25", "Noisy", "Best blur", "`paper`, shortened")
    score = remembered("bsd68_shortened_paper", partial(_psnr, data.gaussian, 25, SHORT_PAPER))
    row("PSNR", np.mean([t.psnr(t.noisy) for t in tests]), blur_psnr(tests), score)
