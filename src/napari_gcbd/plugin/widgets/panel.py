"""What every dock has: a form, a button that starts a job, its progress, and Cancel."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import (
    QFormLayout,
    QFrame,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from napari_gcbd.plugin import stages
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.sources import bare
from napari_gcbd.plugin.status import sentence
from napari_gcbd.plugin.widgets import dialogs
from napari_gcbd.plugin.widgets.choices import ROWS
from napari_gcbd.plugin.widgets.parts import Choice, Text, button, row
from napari_gcbd.plugin.widgets.pickers import ModelNotes, ResultPicker

if TYPE_CHECKING:  # matplotlib is slow to import, and most docks draw nothing
    from napari_gcbd.plugin.widgets.charts import Charts

_STYLE = """
#run {{ font-weight: bold; padding: 8px; }}
#run:enabled {{ background-color: {current}; }}
#run:enabled:hover {{ background-color: {highlight}; }}
#problem {{ border-left: 3px solid {error}; padding-left: 4px; }}
QPushButton:checked {{ background-color: {current}; }}
QProgressBar::chunk {{ background-color: {current}; }}
QTreeWidget {{ border: 1px solid {primary}; background-color: {background}; }}
QTreeWidget::indicator {{ width: 16px; height: 16px; background-color: {primary}; }}
QTreeWidget::indicator:checked {{ image: url("theme_{id}:/check.svg"); background: {current}; }}
"""


def saved(*paths: Path) -> str:
    return f"Saved {' and '.join(map(str, paths))}."


class Panel(QScrollArea):
    """A dock fills in `form`, and says in `start` and `outcome` what its button does."""

    def __init__(
        self, viewer: Any, about: str, action: str, charts: "Charts | None" = None
    ) -> None:
        super().__init__()
        self.viewer, self.charts = bare(viewer), charts
        self.job: Job | None = None
        self._outcome: Callable[[Any], str] = str
        self.choices: dict[str, Choice] = {}
        self.run_button = self.job_button(action, self.start, self.outcome)
        self.cancel_button = button("Cancel", self.cancel)
        self.bar = QProgressBar()
        self.headline, self.notes, self.problem = Text(), Text(), Text()
        self._lay_out(about)
        self.idle_only: list[QWidget] = [self._inputs, self.run_button]  # off while a job runs
        self.viewer.events.theme.connect(self._set_theme)
        self._set_theme()

    def _lay_out(self, about: str) -> None:
        self._inputs, self._progress = QWidget(), row(self.bar, self.cancel_button)
        self.form = QFormLayout(self._inputs)
        self.form.setContentsMargins(0, 4, 0, 4)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.run_button.setObjectName("run")
        self.problem.setObjectName("problem")
        # Never the endless kind: without a GPU, drawing its animation takes a whole core.
        self.bar.setRange(0, 1000)
        self._progress.hide()
        self.setWidget(QWidget())
        self._column = QVBoxLayout(self.widget())
        top = Text(about), self._inputs, self.run_button, self._progress
        for widget in (*top, self.problem, self.headline, self.notes, self.charts):
            if widget is not None:
                self._column.addWidget(widget)
        self._column.addStretch(1)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(300)

    def sizeHint(self) -> QSize:
        return QSize(320, 560)

    def add_below(self, widget: QWidget) -> None:
        self._column.insertWidget(self._column.count() - 1, widget)

    def add_after(self, other: QWidget, *widgets: QWidget) -> None:
        for widget in reversed(widgets):
            self._column.insertWidget(self._column.indexOf(other) + 1, widget)

    def scroll_to(self, widget: QWidget) -> None:
        """Qt would make room for it only later, one holder at a time."""
        holder: QWidget | None = widget
        while holder is not None and holder is not self:
            if layout := holder.layout():
                layout.activate()
            holder = holder.parentWidget()
        self.event(QEvent(QEvent.Type.LayoutRequest))
        self.ensureWidgetVisible(widget, 0, 8)

    def add_choice(self, name: str, *beside: QWidget) -> Choice:
        label, tooltip, titles = ROWS[name]
        self.choices[name] = choice = Choice(tooltip=tooltip)
        choice.offer(titles)
        self.form.addRow(label, row(choice, *beside) if beside else choice)
        return choice

    def add_models(self, placeholder: str, optional: bool = False) -> None:
        """The denoisers that are open, at the top of the form."""
        self.model = ResultPicker("Model", placeholder, optional)
        self.load_button, self.model_notes = button("Load…", self._load), ModelNotes(self.model)
        self.form.insertRow(0, "Denoiser", row(self.model, self.load_button))
        self.form.insertRow(1, self.model_notes)

    def job_button(
        self, title: str, start: Callable[[], Job], outcome: Callable[[Any], str], tooltip: str = ""
    ) -> QPushButton:
        return button(title, lambda: self.launch(start, outcome), tooltip)

    def options(self) -> dict[str, Any]:
        """Keyword arguments for the core. A row that is greyed out gives none."""
        rows = self.choices.items()
        return {name: own.value for name, own in rows if own.isEnabledTo(self._inputs)}

    def start(self) -> Job:
        raise NotImplementedError

    def outcome(self, result: Any) -> str:
        raise NotImplementedError

    def doing(self, job: Job) -> str:
        return str(job.status)

    @property
    def busy(self) -> bool:
        return self.job is not None and self.job.state == "running"

    def attempt(self, action: Callable[[], Any]) -> Any:
        """Do something now. If it fails, say why in the dock and give None."""
        self.problem.say("")
        try:
            return action()
        except (ValueError, OSError) as error:
            self.headline.say("")
            self.notes.say("")
            self.problem.say(sentence(error))
            return None

    def launch(self, start: Callable[[], Job], outcome: Callable[[Any], str]) -> None:
        if not self.busy and (job := self.attempt(start)) is not None:
            self.job, self._outcome = job, outcome
            job.changed.connect(self._show_job)
            job.ended.connect(self._show_job)
            self.destroyed.connect(job.cancel)
            self._show_job()

    def _load(self) -> None:
        if path := dialogs.ask_to_open(self, dialogs.MODEL_FILES):
            self.launch(lambda: stages.load_model(path), self._loaded)

    def _loaded(self, name: str) -> str:
        self.model.value = name
        return f"Loaded “{name}”."

    def save_model(self, name: str) -> None:
        """Ask for notes on the instrument, and for a file."""

        def remember(path: Path) -> str:
            results.files[name] = path
            return saved(path)

        if name not in results:
            self.problem.say("There is no denoiser to save yet. Train one first.")
        elif (
            not self.busy
            and (notes := dialogs.ask_for_notes(self, results[name].notes)) is not None
        ):
            results[name] = results[name].with_notes(notes)
            if target := dialogs.ask_to_save(self, name, ".gcbd", dialogs.MODEL_FILES):
                self.launch(lambda: Job.writing(results[name].save, *target), remember)

    def cancel(self) -> None:
        if self.job is not None:
            self.job.cancel()

    def changeEvent(self, event: QEvent | None) -> None:
        # Closing a dock only takes its widget out of it.
        if event is not None and event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.cancel()
        super().changeEvent(event)

    def _show_job(self) -> None:
        if (job := self.job) is None:
            return
        self._progress.setVisible(self.busy)
        for widget in self.idle_only:
            widget.setEnabled(not self.busy)
        self.bar.setValue(1000 * job.status.done // max(job.status.total, 1))
        self.problem.say(job.error if job.state == "failed" else "")
        self.notes.say("\n".join(job.status.notes) if job.state in ("running", "done") else "")
        self.headline.say(self._headline(job))
        if self.charts is not None:
            self.charts.show_status(job.status)

    def _headline(self, job: Job) -> str:
        if job.state == "done":
            return self._outcome(job.result)
        return {"running": self.doing(job), "cancelled": "Cancelled."}.get(job.state, "")

    def _set_theme(self) -> None:
        self.setStyleSheet(_STYLE.format(**get_theme(self.viewer.theme).to_rgb_dict()))
        if self.charts is not None:
            self.charts.set_theme(self.viewer.theme)
