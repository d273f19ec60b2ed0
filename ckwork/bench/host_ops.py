"""Works out an element-wise op in NumPy, so that a kernel with any op can be checked.

The text has passed `config.expression`, so it is well formed. Arithmetic is C++'s: integers stay integers.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _divide(x: Any, y: Any) -> Any:
    quotient = np.divide(x, y)
    return quotient.astype(np.int64) if np.result_type(x, y).kind == "i" else quotient


def _as_number(test: Callable[..., Any], *values: Any) -> Any:
    return test(*values).astype(np.int64)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("tanh", "abs", "square", "exp", "exp2", "log", "log2", "sqrt")},
    "floor": lambda x: np.floor(x * 1.0),
    "ceil": lambda x: np.ceil(x * 1.0),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "fast_gelu": lambda x: x * (1 + np.tanh(0.797885 * x + 0.035677 * (x * 1.0) ** 3)) / 2,
    "float": lambda x: x * 1.0,
    "int": lambda x: np.asarray(x).astype(np.int64),
    "min": np.minimum,
    "max": np.maximum,
    "clamp": np.clip,
}
_PREFIXES: dict[str, Callable[..., Any]] = {
    "+": np.positive,
    "-": np.negative,
    "!": partial(_as_number, np.logical_not),
}
_TESTS = (
    {"||": np.logical_or},
    {"&&": np.logical_and},
    {"==": np.equal, "!=": np.not_equal},
    {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal},
)
# From the operators that bind most loosely to those that bind most tightly.
_LEVELS: list[Mapping[str, Callable[..., Any]]] = [
    *({sign: partial(_as_number, test) for sign, test in level.items()} for level in _TESTS),
    {"+": np.add, "-": np.subtract},
    {"*": np.multiply, "/": _divide},
]
_TOKEN = re.compile(r"[0-9.]+(?:e[-+]?[0-9]+)?f?|\w+|[<>=!]=|&&|\|\||\S")


def evaluate(expression: str, variables: Mapping[str, Any]) -> Any:
    """`variables` are float64 or int64, and broadcast against each other."""
    tokens = deque([*_TOKEN.findall(expression), "end"])

    def conditional() -> Any:
        condition = binary(0)
        if tokens[0] != "?":
            return condition
        _, if_true, _, if_false = tokens.popleft(), conditional(), tokens.popleft(), conditional()
        return np.where(condition, if_true, if_false)

    def binary(level: int) -> Any:
        if level == len(_LEVELS):
            return operand()
        value = binary(level + 1)
        while tokens[0] in _LEVELS[level]:
            value = _LEVELS[level][tokens.popleft()](value, binary(level + 1))
        return value

    def operand() -> Any:
        token = tokens.popleft()
        if token in _PREFIXES:
            return _PREFIXES[token](operand())
        if token == "(":
            return up_to_bracket()[0]
        if token in _FUNCTIONS:
            tokens.popleft()
            return _FUNCTIONS[token](*up_to_bracket())
        if token in variables:
            return variables[token]
        return np.int64(token) if token.isdigit() else np.float64(token.removesuffix("f"))

    def up_to_bracket() -> list[Any]:
        values = [conditional()]
        while tokens.popleft() == ",":
            values.append(conditional())
        return values

    with np.errstate(all="ignore"):
        return conditional()
