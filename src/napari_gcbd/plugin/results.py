"""What the stages have made, by name. The widgets and the console share it."""

from collections import UserDict
from collections.abc import Callable, Container
from itertools import count
from pathlib import Path
from typing import Any


def free_name(name: str, taken: Container[str]) -> str:
    candidates = (f"{name} [{n}]" if n else name for n in count())
    return next(candidate for candidate in candidates if candidate not in taken)


class Results(UserDict[str, Any]):
    """Blocks, noise models and denoisers by name. The widgets offer whatever is put here.

    Examples
    --------
    >>> model = gcbd.results["cells denoiser"]  # doctest: +SKIP
    >>> gcbd.results["mine"] = gcbd.load("scope.gcbd")  # doctest: +SKIP
    """

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str | None, Path] = {}  # of the models that were loaded or saved
        self.listeners: list[Callable[[], None]] = []

    def __getitem__(self, name: str) -> Any:
        return self.snapshot(name)()

    def __setitem__(self, name: str, value: Any) -> None:
        self.data[name] = value
        self.files.pop(name, None)
        self._announce()

    def __delitem__(self, name: str) -> None:
        del self.data[name]
        self._announce()

    def clear(self) -> None:
        self.data.clear()
        self._announce()

    def entry(self, name: str) -> Any:
        """The stored object. For blocks that are shown in layers, it is their `BlockLayers`."""
        return self.data[name]

    def snapshot(self, name: str) -> Callable[[], Any]:
        """Look at a result's layers now. The function returned does the rest, on any thread."""
        entry = self.data[name]
        return entry.snapshot() if hasattr(entry, "snapshot") else lambda: entry

    def names(self, kind: str) -> list[str]:
        """The results of one class, which is given by name so that torch need not be imported."""
        kinds = {name: getattr(e, "stands_for", type(e).__name__) for name, e in self.data.items()}
        return [name for name in kinds if kinds[name] == kind]

    def add(self, name: str, value: Any) -> str:
        """Store a result beside any earlier one of that name, and give the name that it got."""
        free = free_name(name, self)
        self[free] = value
        return free

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()


results = Results()
