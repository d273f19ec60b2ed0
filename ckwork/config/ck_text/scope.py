"""Finds the instances in a text, with its aliases, constants and alias templates put in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial

from ckwork.config.ck_text.declarations import STATEMENT_ENDS, Declaration, Declarations
from ckwork.config.ck_text.device_ops import DEVICE_OPS
from ckwork.config.ck_text.spellings import ENUMS, SEQUENCES
from ckwork.config.ck_text.terms import PACK, Term, TermReader
from ckwork.config.ck_text.tokens import MAX_DEPTH, Token, lines_of, too_deep
from ckwork.errors import BadValue

Bindings = Mapping[str, Term]  # a template's arguments, by the names of its parameters

_PLAIN_CPP = re.compile(r"[\w\s:,]+(<[\w\s:,<>]*>\s*)?")
_SPARE_STEPS = 500_000  # aliases can double at each level, so the work has a limit of its own


def supplied_term(text: str, token: Token) -> Term:
    """What the caller's `names` gives for the name at `token`."""
    tokens = [part._replace(line=token.line, column=token.column) for line in lines_of(text) for part in line]
    if tokens and _PLAIN_CPP.fullmatch(text):
        reader = TermReader(tokens, 0, lambda term, _: term)
        term = reader.term(depth=0)
        if not reader.next:
            return term._replace(supplied=True)
    return Term(text, token, supplied=True)  # perhaps an op, written as an expression


class Scope:
    def __init__(self, tokens: list[Token], names: Mapping[str, str]) -> None:
        self.tokens, self.names = tokens, names
        self.declared = Declarations(tokens)
        self.words = self.declared.words
        self._template_names = {template.name for template in self.declared.templates} - set(SEQUENCES)
        self._values: dict[Declaration, Term] = {}
        self._being_read: set[Declaration] = set()
        self._used: set[Declaration] = set()
        self._lists: set[Declaration] = set()  # templates that hold instances
        self._steps_left = _SPARE_STEPS + 4 * len(tokens)

    def instances(self) -> list[Term]:
        """In the order of the text. A templated list counts once for each use, or once if it has none."""
        for template in self.declared.templates:
            if next(self._uses(template.start, template.end), None):
                self._lists.add(template)
        edges = [0, *(edge for t in self.declared.templates for edge in (t.start, t.end)), len(self.tokens)]
        found = {
            start: list(self._instances(start, end, {}, 0)) for start, end in zip(edges[::2], edges[1::2], strict=True)
        }
        for template in reversed(self.declared.templates):  # later ones may use earlier ones
            if template in self._lists and template not in self._used:
                bindings = self._bind(template, (), 0)
                found[template.start] = list(self._instances(template.start, template.end, bindings, 0))
        return [instance for start in sorted(found) for instance in found[start]]

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise BadValue("The aliases in text expand to too much to read. Paste fewer instances at a time.")

    def _uses(self, start: int, end: int) -> Iterator[tuple[int, Declaration | None]]:
        """Where a device op, or a template that holds some, is given its arguments."""
        self._spend(end - start)
        for position in range(start, min(end, len(self.words) - 2)):
            word = self.words[position]
            if self.words[position + 1] != "<":
                continue
            if word in DEVICE_OPS:
                if not self.words[position + 2][0].isdigit():  # a type string starts with a number
                    yield position, None
            elif word in self._template_names:
                qualifier = self.words[position - 2] if position >= 2 and self.words[position - 1] == "::" else ""
                template = self._declaration(word, qualifier, position) or self._declaration(word, "", position)
                if template in self._lists:
                    yield position, template

    def _instances(self, start: int, end: int, bindings: Bindings, depth: int) -> Iterator[Term]:
        for position, template in self._uses(start, end):
            token = self.tokens[position]
            if depth > MAX_DEPTH:
                raise too_deep(token)
            arguments = self._reader(position + 2, bindings).arguments(depth + 1)
            if template is None:
                yield Term(token.text, token, arguments)
            else:
                self._used.add(template)
                inner = self._bind(template, arguments, depth)
                yield from self._instances(template.start, template.end, inner, depth + 1)

    def _reader(self, position: int, bindings: Bindings) -> TermReader:
        return TermReader(self.tokens, position, partial(self._resolve, position, bindings))

    def _bind(self, template: Declaration, arguments: tuple[Term, ...], depth: int) -> Bindings:
        bindings: dict[str, Term] = {}
        self._spend(len(template.parameters or ()))
        for index, (name, variadic, default) in enumerate(template.parameters or ()):
            if variadic:
                bindings[name] = Term(PACK, self.tokens[template.start - 1], arguments[index:])
            elif index < len(arguments):
                bindings[name] = arguments[index]
            elif default is not None and name not in self.names:
                bindings[name] = self._reader(default, bindings).term(depth + 1)
        return bindings

    def _declaration(self, name: str, qualifier: str, position: int) -> Declaration | None:
        """The nearest before `position`, as in C++. Failing that any, since a paste may be in any order."""
        known = self.declared.by_name.get(name, [])
        self._spend(1 + len(known) // 4)
        known = [each for each in known if each not in self._being_read and qualifier in ("", each.braces.name)]
        earlier = [each for each in known if each.start <= position]
        visible = [each for each in earlier if each.braces.start <= position <= each.braces.end]
        best = visible or earlier or known[:1]
        return best[-1] if best else None

    def _resolve(self, position: int, bindings: Bindings, term: Term, depth: int) -> Term:
        if not term.qualifier and term.name in bindings:
            return bindings[term.name]
        if term.name in self.names and term.arguments is None and term.qualifier not in ENUMS:
            return supplied_term(self.names[term.name], term.token)
        declaration = self._declaration(term.name, term.qualifier, position)
        if declaration is None:
            return _built_in(term)
        if declaration.parameters is not None:
            return self._value(declaration, self._bind(declaration, term.arguments or (), depth), depth)
        if declaration not in self._values:
            self._values[declaration] = self._value(declaration, {}, depth)
        return self._values[declaration]

    def _value(self, declaration: Declaration, bindings: Bindings, depth: int) -> Term:
        self._being_read.add(declaration)
        reader = self._reader(declaration.start, bindings)
        value = reader.term(depth + 1)
        self._being_read.remove(declaration)
        self._spend(reader.position - declaration.start + len(value.arguments or ()))
        on_a_new_line = (
            reader.next.isidentifier() and self.tokens[reader.position].line > self.tokens[reader.position - 1].line
        )
        if reader.next not in (*STATEMENT_ENDS, ",", "}", declaration.name) and not on_a_new_line:
            raise reader.error(f"the end of {declaration.name}, which is too intricate to read. Give it in names")
        return value


def _built_in(term: Term) -> Term:
    arguments = term.arguments or ()
    if term.name == "Number" and len(arguments) == 1:
        return arguments[0]
    if term.name == "conditional_t" and len(arguments) == 3 and arguments[0].number is not None:
        return arguments[1 if arguments[0].number else 2]
    return term
