"""The U-Net and its shipped weights, which both the block search and the denoiser use."""
