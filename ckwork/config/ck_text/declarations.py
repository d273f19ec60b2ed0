"""Finds the aliases and constants that a text declares. Their values are read later, and only if they are used."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ckwork.config.ck_text.tokens import Token

# A paste may lack a semicolon, so the start of the next declaration also ends one.
STATEMENT_ENDS = ("", ";", "using", "typedef", "template", "static", "constexpr", "namespace", "struct", "void")


@dataclass(eq=False)
class Braces:
    """A namespace, a struct or a function's body."""

    name: str
    start: int
    end: int


class Parameter(NamedTuple):
    name: str
    variadic: bool
    default: int | None  # where it starts


@dataclass(frozen=True, eq=False)
class Declaration:
    """`name`, whose value starts at token `start`. A template's goes on to `end`."""

    name: str
    braces: Braces
    start: int
    end: int = 0
    parameters: tuple[Parameter, ...] | None = None


class Declarations:
    def __init__(self, tokens: list[Token]) -> None:
        self.words = [token.text for token in tokens]
        self.by_name: dict[str, list[Declaration]] = {}
        self.templates: list[Declaration] = []
        self.structs: set[str] = set()
        self._open = [Braces("", 0, len(tokens))]
        position = 0
        while position < len(tokens):
            position = self._statement(position)

    def _word(self, position: int) -> str:
        return self.words[position] if 0 <= position < len(self.words) else ""

    def _add(self, name: str, start: int, end: int = 0, parameters: tuple[Parameter, ...] | None = None) -> None:
        declaration = Declaration(name, self._open[-1], start, end, parameters)
        self.by_name.setdefault(name, []).append(declaration)
        if parameters is not None:
            self.templates.append(declaration)

    def _statement(self, position: int) -> int:
        """Notes what starts at `position`, and returns where to look next."""
        word = self.words[position]
        if word == "{":
            self._open.append(Braces(self._word(position - 1), position, len(self.words)))
        elif word == "}" and len(self._open) > 1:
            self._open.pop().end = position
        elif word in ("struct", "class") and self._word(position + 2) in ("{", ":"):
            self.structs.add(self._word(position + 1))
        elif word == "using" and self._word(position + 2) == "=":
            self._add(self.words[position + 1], position + 3)
        elif word == "typedef":
            self._add(self.words[self._end_of(position + 1) - 1], position + 1)
        elif word in ("constexpr", "const"):
            self._constants(position + 1)
        elif word == "template" and self._word(position + 1) == "<":
            return self._template(position + 2)
        return position + 1

    def _end_of(self, position: int) -> int:
        while self._word(position) not in STATEMENT_ENDS:
            position += 1
        return position

    def _outside_brackets(self, position: int) -> Iterator[tuple[int, str]]:
        """The words from `position` on that are in no further <> or (), up to the end of the list or statement."""
        depth = 0
        while depth >= 0 and (word := self._word(position)) not in ("", ";", "template", "const", "constexpr"):
            if depth == 0:
                yield position, word
            depth += (word in ("<", "(")) - (word in (">", ")"))
            position += 1

    def _constants(self, start: int) -> None:
        """As in `constexpr int a = 1, b{2};`."""
        in_value = False
        for position, word in self._outside_brackets(start):
            if word == "(" and not in_value:  # a function
                return
            if word in ("=", "{") and not in_value:
                self._add(self.words[position - 1], position + 1)
            in_value = (in_value or word in ("=", "{")) and word != ","

    def _template(self, start: int) -> int:
        parameters, name, variadic, default, position = [], "", False, None, start
        for position, word in self._outside_brackets(start):
            if word in (",", ">"):
                parameters.append(Parameter(name, variadic, default))
                variadic, default = False, None
            elif default is None:
                variadic |= word == "..."
                name, default = (name, position + 1) if word == "=" else (word, None)
        if self._word(position + 1) != "using" or self._word(position + 3) != "=":
            return position
        end = self._end_of(position + 4)
        self._add(self.words[position + 2], position + 4, end, tuple(parameters))
        return end
