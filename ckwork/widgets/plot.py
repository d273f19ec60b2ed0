"""A widget that shows a plotly Figure.

plotly's own FigureWidget sends 5 MB of JavaScript for every instance. Here one hidden widget carries the
library, and each Plot holds only its figure. Both live in the kernel, so a reloaded page gets them back.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar

import anywidget
import plotly.graph_objects as go
import traitlets
from plotly.offline import get_plotlyjs

_HERE = Path(__file__).parent


class _Library(anywidget.AnyWidget):  # type: ignore[misc, unused-ignore]
    """plotly.js, for all the plots of this kernel."""

    _esm = (_HERE / "library.js").read_text(encoding="utf-8")
    script = traitlets.Bytes().tag(sync=True)
    _sent: ClassVar[_Library | None] = None

    @classmethod
    def send_once(cls) -> None:
        if cls._sent is None or cls._sent.comm is None:  # closing all widgets closes this one too
            cls._sent = cls(script=get_plotlyjs().encode())


class Plot(anywidget.AnyWidget):  # type: ignore[misc, unused-ignore]
    """Shows one figure at a time. A click calls `on_pick` with what the point picks, as `marks.hover` describes."""

    _esm = (_HERE / "plot.js").read_text(encoding="utf-8")
    _css = (_HERE / "plot.css").read_text(encoding="utf-8")
    spec = traitlets.Unicode().tag(sync=True)
    is_pickable = traitlets.Bool().tag(sync=True)

    def __init__(self, figure: go.Figure, on_pick: Callable[[Mapping[str, int]], None] | None = None) -> None:
        _Library.send_once()
        super().__init__(spec=figure.to_json(validate=False), is_pickable=on_pick is not None)
        self.figure = figure
        if on_pick:
            self.on_msg(lambda _widget, picked, _buffers: on_pick(picked))

    def show(self, figure: go.Figure) -> None:
        self.spec = figure.to_json(validate=False)
        self.figure = figure

    def __repr__(self) -> str:
        return "<a ckwork picture: run this cell in JupyterLab to see it>"
