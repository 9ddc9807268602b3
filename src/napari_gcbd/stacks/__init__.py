"""What the planes of a stack share, and whether to borrow from them."""
