"""Checks of a result that need no reference, and the report that gathers them."""
