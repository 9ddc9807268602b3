"""One module per library. Each denoiser maps a noisy image to a result in the same units."""
