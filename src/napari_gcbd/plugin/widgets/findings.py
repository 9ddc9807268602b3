"""A verdict in a dock: its colour, and each finding with what can be done about it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, cast

from qtpy.QtWidgets import QLayout, QWidget

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.plugin.comparison import FLIP_KEY
from napari_gcbd.plugin.verdicts import LayerVerdict
from napari_gcbd.plugin.widgets.parts import Text, button, column, row

TONES: dict[Outcome | None, str] = {
    Outcome.PASSED: "#2f9e5b",
    Outcome.UNTESTED: "#8c8c8c",
    Outcome.DOUBTFUL: "#e08a1e",
    Outcome.FAILED: "#e0433d",
}
_SHOWING = f"Goes there. The key {FLIP_KEY} flips between a result and its input."
_CURES = {
    ("grain", "specimen"): "keeping the grain",
    ("grain", "noise"): "removing the grain",
    ("spikes", "keep"): "keeping spikes",
    ("neighbours", "off"): "without neighbours",
}


def _toned(text: str, outcome: Outcome, weight: str = "normal") -> Text:
    label = Text(text)
    bar = f"border-left: 4px solid {TONES[outcome]}; padding-left: 4px"
    label.setStyleSheet(f"QLabel {{ {bar}; font-weight: {weight} }}")
    return label


def _title(setting: Mapping[str, Any]) -> str:
    if "strength" in setting:  # a blend, which needs no run
        return f"Lower the strength to {setting['strength']:.0%}"
    words = (_CURES.get(pair, "with {} {}".format(*pair)) for pair in setting.items())
    return f"Rerun {', '.join(words)}"


class VerdictView(QWidget):
    """`show_me` is given a finding's box, and `run_again` the setting that would cure it."""

    def __init__(
        self,
        show_me: Callable[[Box], None],
        run_again: Callable[[Mapping[str, Any]], None] | None = None,
    ) -> None:
        super().__init__()
        self._show_me, self._run_again = show_me, run_again
        self._shown: tuple[LayerVerdict | None, str] = None, ""
        self._body = QWidget()
        column(self._body, holder=self)
        self.hide()

    def text(self) -> str:
        return " ".join(label.text() for label in self._body.findChildren(Text))

    def show_verdict(self, verdict: LayerVerdict | None, name: str = "") -> None:
        if (verdict, name) != self._shown:
            self._body.hide()
            self._body.deleteLater()
            self._shown = verdict, name
            self._body = column(*self._rows(verdict, name) if verdict else ())
            cast(QLayout, self.layout()).addWidget(self._body)
            self.setVisible(verdict is not None)

    def _rows(self, verdict: LayerVerdict, name: str) -> Iterator[QWidget]:
        yield _toned(
            f"{name}: {verdict.headline}" if name else verdict.headline, verdict.outcome, "bold"
        )
        for outcome, sentence, box, setting in verdict.findings:
            yield _toned(sentence, outcome)
            buttons = [button("Show me", partial(self._show_me, box), _SHOWING)] if box else []
            if setting and self._run_again:
                buttons.append(button(_title(setting), partial(self._run_again, setting)))
            if buttons:
                yield row(*buttons, wide=len(buttons) - 1)
