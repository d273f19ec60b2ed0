"""The pictures with sliders. Each starts from a subject that its view takes, or from a small example.

A widget's `figure` is the picture now shown, and `controls[name].value` moves a control.
"""

from ckwork.widgets._grid import schedule, tile_map
from ckwork.widgets._kernel import c_shuffle, lds

__all__ = ["c_shuffle", "lds", "schedule", "tile_map"]
