"""The peers, keyed by their folder under results/images. Imports nothing, so any Python reads it.

`function` is in `methods/`, and `environment` names a requirements file.
"""

PEERS = {
    "bm3d": {
        "name": "BM3D",
        "version": "bm3d 4.0.3",
        "settings": "Default profile; σ from scikit-image's `estimate_sigma`; colour BM3D on RGB",
        "function": "block_matching.estimated_sigma",
        "environment": "main",
    },
    "bm3d_vst": {
        "name": "BM3D + VST",
        "version": "bm3d 4.0.3",
        "settings": "Default profile; generalised Anscombe transform fitted to the image, exact "
        "unbiased inverse; given a blindly estimated spectrum where the noise is not white; "
        "opponent colours on RGB",
        "function": "block_matching.stabilised",
        "environment": "main",
    },
    "nlm": {
        "name": "Non-local means",
        "version": "scikit-image 0.26.0",
        "settings": "`calibrate_denoiser` (J-invariant output) over 7 values of h, 0.4 to 4.5 σ, "
        "with and without σ; 5×5 patches, 13×13 search",
        "function": "calibrated.non_local_means",
        "environment": "main",
    },
    "tv": {
        "name": "Total variation",
        "version": "scikit-image 0.26.0",
        "settings": "Chambolle; `calibrate_denoiser` (J-invariant output) over 15 weights, "
        "0.125 to 16 σ",
        "function": "calibrated.total_variation",
        "environment": "main",
    },
    "dncnn": {
        "name": "DnCNN-B",
        "version": "published grey weights, torch 2.11.0",
        "settings": "8-bit data divided by 255, other data scaled from percentiles 0.1 to 99.9; "
        "each colour channel alone",
        "function": "dncnn.denoise",
        "environment": "main",
    },
    "n2v": {
        "name": "Noise2Void",
        "version": "CAREamics 0.3.5",
        "settings": "Trained on the one image until its loss on fixed hidden pixels stops falling, "
        "at a rate of 0.001 and then an eighth of that; 64×64 patches, batches of 8, 2% masked; "
        "bfloat16",
        "function": "noise2void.denoise",
        "environment": "main",
    },
    "aydin": {
        "name": "Aydin",
        "version": "Aydin 0.1.15",
        "settings": "Its command line's default, Noise2Self with CatBoost, and its transforms",
        "function": "aydin_defaults.noise2self",
        "environment": "aydin",
    },
}

# The sets under pairs/ on which BM3D + VST is the only peer.
INSTRUMENTS = (
    *("calcium_2p", "confocal_counts", "neutron_ct", "polyu", "seestar_bayer", "xray_rosat"),
    *("amateur_m13", "brightfield", "decam", "stem_haadf", "microobservatory", "twomass"),
)
