"""HTML that answers clicks, copies text and saves files. It also brings the workbench's style sheet to the page."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

PLAIN_TEXT = "tex2jax_ignore mathjax_ignore"  # classes that keep MathJax from reading a user's $...$ as a formula

_HERE = Path(__file__).parent


class Panel(anywidget.AnyWidget):  # type: ignore[misc, unused-ignore]
    """A click on an element with a data-action calls `on_click(action, across, down)`, in shares of that element."""

    _esm = (_HERE / "panel.js").read_text(encoding="utf-8")
    _css = (_HERE / "workbench.css").read_text(encoding="utf-8")
    html = traitlets.Unicode().tag(sync=True)

    def __init__(self, on_click: Callable[[str, float, float], None] | None = None) -> None:
        super().__init__()

        def received(_widget: Any, message: dict[str, Any], _buffers: Any) -> None:
            if on_click:
                on_click(message["action"], message["across"], message["down"])

        self.on_msg(received)

    def download(self, name: str, text: str) -> None:
        """Has the browser save a file."""
        self.send({"name": name}, buffers=[text.encode()])
