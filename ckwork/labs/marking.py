"""What every exercise's check is made of. A check raises `Wrong`, or returns a `Remark` on the right answer."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Rng = np.random.Generator


@dataclass(frozen=True)
class Remark:
    text: str
    exhibit: object = None  # anything that a notebook can display


class Wrong(Exception):
    def __init__(self, text: str, exhibit: object = None) -> None:
        super().__init__(text)
        self.remark = Remark(text, exhibit)


class Unsolved(Exception):
    """The answer still has its gap."""


@dataclass(frozen=True)
class Exercise:
    mark: Callable[[Any, Rng], Remark]
    is_kernel: bool


EXERCISES: dict[str, Exercise] = {}


def python_exercise(mark: Callable[[Any, Rng], Remark]) -> Callable[[Any, Rng], Remark]:
    """Makes `mark` the check of the student's function that has the same name."""
    EXERCISES[mark.__name__] = Exercise(mark, is_kernel=False)
    return mark


def kernel_exercise(mark: Callable[[Any, Rng], Remark]) -> Callable[[Any, Rng], Remark]:
    """Makes `mark` the check of the student's kernel that has the same name."""
    EXERCISES[mark.__name__] = Exercise(mark, is_kernel=True)
    return mark


def between(rng: Rng, least: int, most: int) -> int:
    return int(rng.integers(least, most, endpoint=True))


def brief(value: Any) -> str:
    """A value as a message shows it."""
    if isinstance(value, np.ndarray) and value.size > 32:
        return f"<{' × '.join(map(str, value.shape))} {value.dtype}>"
    with np.printoptions(legacy="1.25"):  # 3, not np.int64(3)
        text = repr(value.tolist() if isinstance(value, np.ndarray) else value)
    return text if len(text) <= 240 else f"{text[:240]} ..."


def written(function: Any, *arguments: Any) -> str:
    return f"{function.__name__}({', '.join(map(brief, arguments))})"


def call(function: Any, *arguments: Any) -> Any:
    """The student's function, on copies of the arguments. An error in it is told by the student's own line."""
    try:
        result = function(*(each.copy() if isinstance(each, np.ndarray | list) else each for each in arguments))
    except NotImplementedError:
        raise Unsolved from None
    except Exception as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        place = f" on line {own[-1].lineno}, `{own[-1].line}`" if own else ""
        raise Wrong(f"{written(function, *arguments)} raised {type(error).__name__}{place}: {error}") from None
    if result is None:
        raise Wrong(f"{written(function, *arguments)} gave None. Is a `return` missing?")
    return result


def agrees(result: Any, wanted: Any, tolerance: float = 0) -> bool:
    """Lists, tuples and arrays of the same numbers agree."""
    try:
        given = np.asarray(result, np.float64)
    except (TypeError, ValueError):
        return False
    return given.shape == np.shape(wanted) and np.allclose(given, wanted, rtol=tolerance, atol=0)


def expect(
    function: Any, arguments: tuple[Any, ...], wanted: Any, why: str = "", exhibit: object = None, tolerance: float = 0
) -> None:
    result = call(function, *arguments)
    if not agrees(result, wanted, tolerance):
        raise Wrong(f"{written(function, *arguments)} gave {brief(result)}, not {brief(wanted)}. {why}", exhibit)
