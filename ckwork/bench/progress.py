"""A progress bar that suits a terminal and a notebook, and that quick work never shows."""

from __future__ import annotations

from typing import Any

from tqdm import tqdm


def progress_bar(name: str, total: int, wanted: bool) -> Any:
    return tqdm(desc=name, total=total, unit="kernel", delay=1, leave=False, disable=not wanted)
