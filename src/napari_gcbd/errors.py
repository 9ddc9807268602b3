"""The exceptions that callers catch, and the lists in their messages."""

from collections.abc import Sequence


class GCBDError(ValueError):
    """Input that cannot be used. The message names the cause and the way out."""


class NoNoise(GCBDError):
    """Images hold no noise that could be learned: they are too small, or blank."""


class NoiseMismatch(GCBDError):
    """The image's noise is of another kind than the model's. `difference` says how."""

    def __init__(self, difference: str) -> None:
        super().__init__(difference)
        self.difference = difference

    def __str__(self) -> str:
        return (
            f"{self.difference} Fit a model on this image, or apply this one anyway with "
            'check="warn" (in the shell, --check warn).'
        )


class Cancelled(Exception):
    """The `stop` predicate ended the work."""


def listed(names: Sequence[str], most: int = 5) -> str:
    shown, left = ", ".join(names[:most]), len(names) - most
    return f"{shown} and {left} more" if left > 0 else shown
