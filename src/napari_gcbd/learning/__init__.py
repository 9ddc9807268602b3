"""What every kind of training shares: random numbers, the loop, checkpoints and CUDA graphs."""
