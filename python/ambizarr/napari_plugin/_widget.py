"""The dock widget that refreshes layers, on a click or every few seconds."""

from __future__ import annotations

from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QCheckBox, QLabel, QPushButton, QVBoxLayout, QWidget

from ._updates import update

_PAUSE_SECONDS = 5


class Follow(QWidget):  # type: ignore[misc]
    """napari passes its viewer to the parameter of this name."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self.button = QPushButton("Refresh")
        self.repeat = QCheckBox(f"Refresh every {_PAUSE_SECONDS} seconds")
        self.problem = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        layout = QVBoxLayout(self)
        for widget in (self.button, self.repeat, self.problem):
            layout.addWidget(widget)
        layout.addStretch()
        # The pause starts after each refresh, so a slow store leaves the viewer time to respond.
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_SECONDS * 1000)
        self._timer.timeout.connect(self._refresh)
        self.button.clicked.connect(self._refresh)
        self.repeat.toggled.connect(lambda on: self._refresh() if on else self._timer.stop())

    def _refresh(self) -> None:
        try:
            update(self._viewer)
            self.problem.clear()
        except (OSError, ValueError) as error:
            self.problem.setText(str(error))
        if self.repeat.isChecked():
            self._timer.start()
