"""One page as a widget: its controls, its picture, and the pinned kernel's picture beside that."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets
import plotly.graph_objects as go

from ckwork.views import theme
from ckwork.widgets import knobs
from ckwork.widgets.controls import Controls
from ckwork.widgets.pages import Drawing, Page
from ckwork.widgets.plot import Plot
from ckwork.widgets.state import Shown, State

Act = Callable[[Callable[[], object]], None]  # changes the state, and then brings every widget up to date

_PINNED_WIDTH = 0.7  # of a notebook's. plot.js shrinks a figure that has less room than this


class PageView(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(self, page: Page, state: State, act: Act, more_knobs: Sequence[str] = ()) -> None:
        self.page, self._state, self._act = page, state, act
        self._knobs = (*more_knobs, *page.knobs)
        self.controls = Controls(self._moved)
        self._plots: dict[str, Plot] = {}
        self._pair = ipywidgets.GridBox().add_class("ckwork-pair")
        self._headings = [ipywidgets.Label(text).add_class("ckwork-heading") for text in ("Pinned", "Now")]
        super().__init__([self.controls, self._pair])

    @property
    def figure(self) -> go.Figure:
        return self._plots["now"].figure

    def figure_to_save(self) -> go.Figure:
        return self.page.figure(self._drawing(self._state.shown), to_save=True)

    def refresh(self) -> None:
        state, drawing = self._state, self._drawing(self._state.shown)
        figures = {"now": self.page.figure(drawing)}
        if state.pinned:
            figures = {"pinned": self.page.figure(self._drawing(state.pinned))} | figures
        for name, figure in figures.items():
            self._show(name, theme.narrowed(figure, _PINNED_WIDTH) if state.pinned else figure)
        self._pair.children = [*self._headings * bool(state.pinned), *(self._plots[name] for name in figures)]
        (self._pair.add_class if state.pinned else self._pair.remove_class)("ckwork-pinned")
        self.controls.show([*knobs.offers(state.wanted, self._knobs), *drawing.offers])

    def _drawing(self, shown: Shown) -> Drawing:
        state = self._state
        answers = state.details.get(self.page.title, {})
        return Drawing(shown.launch, state.element_in(shown.scenario), state.operand, answers)

    def _show(self, name: str, figure: go.Figure) -> None:
        if name in self._plots:
            self._plots[name].show(figure)
        else:
            self._plots[name] = Plot(figure, on_pick=self._picked if name == "now" else None)

    def _picked(self, picked: Mapping[str, int]) -> None:
        self._act(lambda: self._state.pick(picked))

    def _moved(self, name: str, value: Any) -> None:
        state = self._state
        if name in self._knobs:
            self._act(lambda: state.change(**{name: value}))
        elif name == "operand":
            self._act(lambda: state.follow(value))
        else:
            self._act(lambda: state.details.setdefault(self.page.title, {}).update({name: value}))
