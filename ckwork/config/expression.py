"""Checks a user's op before a compiler sees it, so that a mistake is reported in the user's own terms."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NoReturn

from ckwork.errors import BadValue, did_you_mean

# What kernels/epilogue/element_wise.h defines, with the number of arguments.
FUNCTIONS = {
    **dict.fromkeys(("relu", "fast_gelu", "silu", "sigmoid", "tanh", "abs", "square"), 1),
    **dict.fromkeys(("exp", "exp2", "log", "log2", "sqrt", "floor", "ceil", "float", "int"), 1),
    "min": 2,
    "max": 2,
    "clamp": 3,
}
_C_SPELLINGS = {
    **{f"{name}f": name for name in ("exp", "exp2", "log", "log2", "sqrt", "tanh", "floor", "ceil")},
    **{f"f{name}{suffix}": name for name in ("abs", "min", "max") for suffix in ("", "f")},
}
_BINARY = ("+", "-", "*", "/", "<", ">", "<=", ">=", "==", "!=", "&&", "||")
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?[fF]?"
_TOKEN = re.compile(rf"{_NUMBER}|\w+|[<>=!]=|&&|\|\||\+\+|--|\S")
_MAX_TOKENS = 400
_MAX_DEPTH = 32
_FLOAT_RANGE = (1.2e-38, 3.4e38)


def checked_expression(argument: str, text: str, variables: Collection[str], variables_in_words: str) -> str:
    """`text` as the kernel gets it: arithmetic, comparisons, `?:` and FUNCTIONS over `variables`."""
    return _Reader(argument, text, variables, variables_in_words).whole()


class _Reader:
    """Follows C++'s grammar and writes the tokens out again. Precedence is left to the compiler."""

    def __init__(self, argument: str, text: str, variables: Collection[str], variables_in_words: str) -> None:
        self.argument, self.text = argument, text
        self.variables, self.variables_in_words = variables, variables_in_words
        self.tokens = list(_TOKEN.finditer(text))
        self.position = 0

    def whole(self) -> str:
        if len(self.tokens) > _MAX_TOKENS:
            raise BadValue(f"{self.argument} has {len(self.tokens)} tokens. Keep it within {_MAX_TOKENS}.")
        code = self._expression(depth=0)
        if self._next:
            self._fail("an operator or the end")
        return code

    @property
    def _next(self) -> str:
        return self.tokens[self.position][0] if self.position < len(self.tokens) else ""

    def _take(self, expected: str | None = None) -> str:
        token = self._next
        if expected and token != expected:
            self._fail(repr(expected))
        self.position += 1
        return token

    def _fail(self, expected: str, advice: str = "") -> NoReturn:
        found = "its end"
        if self._next:
            found = f"{self._next!r} at character {self.tokens[self.position].start() + 1}"
        raise BadValue(f"{self.argument} {self.text!r} has {found} where {expected} should be.{advice}")

    def _expression(self, depth: int) -> str:
        code = self._operand(depth)
        while self._next in _BINARY:
            code += f" {self._take()} {self._operand(depth)}"
        if self._next == "?":
            code += f" {self._take()} {self._expression(depth + 1)} {self._take(':')} {self._expression(depth + 1)}"
        return code

    def _operand(self, depth: int) -> str:
        token = self._next
        if depth > _MAX_DEPTH:
            raise BadValue(f"{self.argument} is nested more than {_MAX_DEPTH} deep. Simplify it.")
        if token in ("+", "-", "!"):
            return f"({self._take()}{self._operand(depth + 1)})"
        if token == "(":
            return self._take() + self._expression(depth + 1) + self._take(")")
        if re.fullmatch(_NUMBER, token):
            return self._number()
        if token in self.variables:
            return self._take()
        function = _C_SPELLINGS.get(token, token)
        if function not in FUNCTIONS:
            advice = did_you_mean(token, FUNCTIONS) if token.isidentifier() else ""
            self._fail("a value", f"{advice} It may use {self.variables_in_words} and {', '.join(FUNCTIONS)}.")
        self._take()
        code = self._take("(") + self._expression(depth + 1)
        for _ in range(FUNCTIONS[function] - 1):
            code += f"{self._take(',')} {self._expression(depth + 1)}"
        return function + code + self._take(")")

    def _number(self) -> str:
        value = float(self._next.rstrip("fF"))
        if value and not _FLOAT_RANGE[0] <= value <= _FLOAT_RANGE[1]:
            self._fail("a number that fits a float")
        # Real numbers become floats: one double would move the whole op to the GPU's slow fp64 units.
        return str(int(value)) if self._take().isdigit() and value < 2**31 else f"{value!r}f"
