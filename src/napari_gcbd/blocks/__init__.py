"""Stage 1: noise blocks, and the curve and spectrum measured from them."""
