"""Stage 4: a trained model, its file, and applying it tile by tile."""
