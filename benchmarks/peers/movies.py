"""Run a peer on the movies that `movies.quality` left: movies.py PEER [MOVIE ...].

It needs `careamics`, `bm4d` (non-commercial use only) or `patch-denoise`. The last two are told
that the counts are photons, through the Anscombe transform, which our method is not.
"""

import sys
import time
from pathlib import Path

import numpy as np
from methods.anscombe import Anscombe

FOLDER = Path(__file__).parents[1] / "results" / "images"
PHOTONS = Anscombe(gain=1, zero=0)


def bm4d(stable: np.ndarray) -> np.ndarray:
    import bm4d

    profile = bm4d.BM4DProfile()
    profile.num_threads = 1
    return bm4d.bm4d(stable, 1.0, profile)


def low_rank(stable: np.ndarray) -> np.ndarray:
    """Marchenko-Pastur PCA, in patches of 32 pixels."""
    from patch_denoise.denoise import mp_pca

    series = np.ascontiguousarray(np.moveaxis(stable, 0, -1))
    return np.moveaxis(mp_pca(series, (32, 32), (16, 16))[0], -1, 0)


def _denoised(peer: str, noisy: np.ndarray) -> np.ndarray:
    if peer == "n2v":
        from methods.noise2void import denoise

        return denoise(noisy)
    return PHOTONS.inverse({"bm4d": bm4d, "low_rank": low_rank}[peer](PHOTONS.forward(noisy)))


def main(peer: str, *names: str) -> None:
    sources = FOLDER / "noisy" / "movies"
    (target := FOLDER / peer / "movies").mkdir(parents=True, exist_ok=True)
    for name in names or sorted(path.stem for path in sources.glob("*.npy")):
        start = time.process_time()
        result = _denoised(peer, np.load(sources / f"{name}.npy").astype(float))
        np.save(target / f"{name}.npy", np.float32(result))
        (target / f"{name}.txt").write_text(f"{time.process_time() - start:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
