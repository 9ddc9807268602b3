"""A result beside its input: the best plain blur, and a region's trace."""
