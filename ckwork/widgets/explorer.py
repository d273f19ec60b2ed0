"""Controls above a picture, which is drawn again whenever one of them moves."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets
import plotly.graph_objects as go

from ckwork.errors import Error
from ckwork.widgets.controls import PLAY_MS
from ckwork.widgets.plot import Plot


class Explorer(ipywidgets.VBox):  # type: ignore[misc]
    """`draw` gets each control's value as the keyword that the control is labelled with.

    It may change the range of a control that depends on the others. `extras` only stand among the controls.
    """

    def __init__(
        self,
        draw: Callable[..., go.Figure],
        controls: Iterable[ipywidgets.ValueWidget],
        extras: Iterable[ipywidgets.Widget] = (),
    ) -> None:
        self.controls = {control.description: control for control in controls}
        self._draw = draw
        self._drawing = False
        self._plot = Plot(self._drawn())  # a bad first picture is the caller's mistake, so it raises
        self._problem = ipywidgets.HTML()
        grid = ipywidgets.Layout(grid_template_columns="repeat(auto-fill, minmax(250px, 1fr))", padding="0 16px 0 0")
        super().__init__(
            [ipywidgets.GridBox([*self.controls.values(), *extras], layout=grid), self._problem, self._plot]
        )
        for control in self.controls.values():
            control.observe(self._redraw, "value")

    @property
    def figure(self) -> go.Figure:
        """The picture now shown."""
        return self._plot.figure

    def _drawn(self) -> go.Figure:
        return self._draw(**{name: control.value for name, control in self.controls.items()})

    def _redraw(self, _change: Any) -> None:
        if self._drawing:
            return
        self._drawing = True
        try:
            self._plot.show(self._drawn())
            self._problem.value = ""
        except Exception as error:  # Jupyter would show it only in its log console
            message = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            self._problem.value = (
                f'<div class="ckwork-problem" role="alert">{html.escape(message)}\n'
                "<i>The picture below is the last one that worked.</i></div>"
            )
        finally:
            self._drawing = False

    def __repr__(self) -> str:
        return f"<a ckwork picture with controls for {', '.join(self.controls)}: run this cell in JupyterLab>"


def _look(name: str, tooltip: str) -> dict[str, Any]:
    layout = ipywidgets.Layout(width="auto")
    return {"description": name, "tooltip": tooltip, "layout": layout, "style": {"description_width": "88px"}}


def slider(name: str, value: int, stops: Iterable[int], tooltip: str) -> ipywidgets.ValueWidget:
    """A slider over `stops`, and over `value` if that isn't among them."""
    options = [(str(stop), stop) for stop in sorted({*stops, value})]
    return ipywidgets.SelectionSlider(options=options, value=value, **_look(name, tooltip))


def index_slider(name: str, tooltip: str) -> ipywidgets.ValueWidget:
    """A slider that picks one of several things. `limit` sets how many there are."""
    return ipywidgets.IntSlider(value=0, min=0, max=0, **_look(name, tooltip))


def switch(name: str, tooltip: str) -> ipywidgets.ValueWidget:
    return ipywidgets.Checkbox(**_look(name, tooltip))


def player(control: ipywidgets.ValueWidget) -> ipywidgets.Widget:
    """Buttons that step an index slider through its range."""
    play = ipywidgets.Play(interval=PLAY_MS)
    ipywidgets.dlink((control, "max"), (play, "max"))
    ipywidgets.link((control, "value"), (play, "value"))
    return play


def limit(control: ipywidgets.ValueWidget, count: int) -> int:
    """Lets an index slider reach 0 to count - 1, and gives its value after that."""
    control.max = max(count - 1, 0)
    return int(control.value)


def menu(name: str, value: str, choices: Iterable[str], tooltip: str) -> ipywidgets.ValueWidget:
    """A menu of `choices`, and of `value` if that isn't among them."""
    options = list(dict.fromkeys([*choices, value]))
    return ipywidgets.Dropdown(options=options, value=value, **_look(name, tooltip))
