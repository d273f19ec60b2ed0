"""Element-wise ops. Each of CK's names stands for a C++ expression, and a user's own op is simply another one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from ckwork.config.expression import checked_expression
from ckwork.errors import BadType, BadValue, did_you_mean

UNARY_OPS = {
    "PassThrough": "{}",
    "Relu": "relu({})",
    "FastGelu": "fast_gelu({})",
    "Silu": "silu({})",
    "TanH": "tanh({})",
    "UnaryAbs": "abs({})",
    "UnarySquare": "square({})",
}
OUTPUT_OPS = {
    **{name: form.format("c") for name, form in UNARY_OPS.items()},
    "Scale": "alpha * c",
    "Add": "c + d0",
    "Bilinear": "alpha * c + beta * d0",
    "ScaleAdd": "alpha * c + d0",
    "AddRelu": "relu(c + d0)",
    "AddReluAdd": "relu(c + d0) + d1",
    "AddAdd": "c + d0 + d1",
    "AddFastGelu": "fast_gelu(c + d0)",
    "AddAddFastGelu": "fast_gelu(c + d0 + d1)",
    "AddSilu": "silu(c + d0)",
    "AddMultiply": "(c + d0) * d1",
    "MultiplyAdd": "c * d0 + d1",
}
# These take an activation as a template argument, as in Activation_Mul_Clamp<Relu>.
QUANTISING_OPS = {"Activation_Mul_Clamp": "c", "Add_Activation_Mul_Clamp": "c + d0"}
# f(x + y) = f(x) + f(y), so they may be applied to partial sums.
LINEAR_OPS = ("PassThrough", "Scale")
MAX_DS = 64

_NAME = re.compile(r"([A-Z]\w*|[a-z]\w{4,}|add|relu|gelu|silu)\s*(?:<\s*(\w+)\s*>)?")


@dataclass(frozen=True)
class Op:
    """An op as the kernel gets it."""

    name: str  # CK's name, or the user's text
    expression: str
    is_ck: bool

    @property
    def num_d(self) -> int:
        return max((int(index) + 1 for index in re.findall(r"\bd(\d+)\b", self.expression)), default=0)

    @property
    def constants(self) -> tuple[str, ...]:
        return tuple(name for name in ("alpha", "beta") if re.search(rf"\b{name}\b", self.expression))


def _text(argument: str, op: object) -> str:
    if not isinstance(op, str):
        raise BadType(f"{argument} must be one of CK's names or a C++ expression in a string, not {op!r}.")
    return op.strip()


def _unknown(argument: str, name: str, known: list[str], example: str) -> BadValue:
    return BadValue(
        f"Unknown {argument} {name!r}.{did_you_mean(name, known)} Choose from: {', '.join(known)}; "
        f"or write a C++ expression, such as {example!r}."
    )


def output_op(op: object) -> Op:
    """The op that makes the output from the product `c`, the Ds `d0, d1, ...`, `alpha` and `beta`."""
    return _output_op(_text("op", op))


@lru_cache(maxsize=256)
def _output_op(text: str) -> Op:
    named = _NAME.fullmatch(text)
    if not named:
        variables = ["c", "alpha", "beta", *(f"d{index}" for index in range(MAX_DS))]
        return Op(text, checked_expression("op", text, variables, "c, d0, d1, ..., alpha, beta"), is_ck=False)
    name, activation = named[1], named[2] or "PassThrough"
    if name in OUTPUT_OPS and not named[2]:
        return Op(name, OUTPUT_OPS[name], is_ck=True)
    if name not in QUANTISING_OPS:
        raise _unknown("op", text, [*OUTPUT_OPS, *QUANTISING_OPS], "relu(c + d0) * d1")
    if activation not in UNARY_OPS:
        raise BadValue(f"Unknown activation {activation!r} in op {text!r}. Choose from: {', '.join(UNARY_OPS)}.")
    activated = UNARY_OPS[activation].format(f"({QUANTISING_OPS[name]})")
    return Op(f"{name}<{activation}>", f"clamp(alpha * {activated}, -128, 127)", is_ck=True)


def input_op(argument: str, op: object) -> Op:
    """The op that each element `x` of A or B passes through on its way into LDS."""
    text = _text(argument, op)
    if text in UNARY_OPS:
        return Op(text, UNARY_OPS[text].format("x"), is_ck=True)
    if _NAME.fullmatch(text):
        raise _unknown(argument, text, list(UNARY_OPS), "2 * x + 1")
    return Op(text, checked_expression(argument, text, ["x"], "x"), is_ck=False)
