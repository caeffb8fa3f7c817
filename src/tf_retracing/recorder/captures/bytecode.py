"""Finds the expressions such as `self.config["rate"]` that start at each instruction of some code."""

import dis
import enum
import functools
import linecache
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

_PLUMBING = {"PRECALL", "PUSH_NULL", "NOP", "EXTENDED_ARG"}
# Newer Pythons have special forms of some instructions.
_PLAIN_FORMS = {
    "LOAD_FAST_CHECK": "LOAD_FAST",
    "LOAD_FAST_BORROW": "LOAD_FAST",
    "LOAD_SMALL_INT": "LOAD_CONST",
}
_PAIRS = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
}
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_ITERATES = ("GET_ITER", "DICT_MERGE", "DICT_UPDATE")
# A value that is only printed while tracing never reaches the graph. AutoGraph wraps each name in calls.
_ONLY_PRINTS = re.compile(r"\s*(ag__\.\w+\()*(print|logging|logger|log|warnings)\b\)?[.(,]")


class Scope(enum.Enum):
    """Where a variable lives."""

    GLOBAL = enum.auto()
    CLOSURE = enum.auto()
    LOCAL = enum.auto()


class Access(enum.Enum):
    """A way to get from one value to the next in an expression."""

    ATTRIBUTE = enum.auto()
    ITEM = enum.auto()
    ITEM_BY_VARIABLE = enum.auto()
    LENGTH = enum.auto()


class Chain(NamedTuple):
    """An expression: a variable, followed by accesses such as `.config` and `["rate"]`."""

    name: str
    scope: Scope
    steps: tuple[tuple[Access, Any], ...]


class CodeSummary(NamedTuple):
    """The expressions that a code object reads, and the names that it assigns."""

    chains: dict[int, list[Chain]]  # Keyed by the bytecode offset at which the variable has its value.
    stored: frozenset[str]  # The attributes, globals and closure variables that the code assigns.


class _Token(NamedTuple):
    operation: str
    argument: Any
    offset: int
    line: int


@functools.lru_cache(maxsize=1024)
def read_code(code: CodeType, file: str) -> CodeSummary:
    """Summarise a code object. `file` is part of the cache's key, since code objects compare without it."""
    tokens = _without_autograph(list(_tokens(code)))
    chains = defaultdict(list)
    for position, token in enumerate(tokens):
        if (scope := _scope(token, code)) and not _ONLY_PRINTS.match(linecache.getline(file, token.line)):
            chains[token.offset].append(Chain(token.argument, scope, tuple(_steps(tokens, position))))
    stored = frozenset(
        token.argument
        for token in tokens
        if token.operation in ("STORE_ATTR", "STORE_GLOBAL")
        or (token.operation == "STORE_DEREF" and token.argument in code.co_freevars)
    )
    return CodeSummary(dict(chains), stored)


def _tokens(code: CodeType) -> Iterator[_Token]:
    """Yield the instructions that matter, in the same form on every version of Python."""
    lines = {offset: line for start, end, line in code.co_lines() for offset in range(start, end, 2)}
    prefix = None  # An instruction with a wide argument is reported at its prefix.
    for instruction in dis.get_instructions(code):
        offset = instruction.offset if prefix is None else prefix
        prefix = offset if instruction.opname == "EXTENDED_ARG" else None
        line = lines.get(offset) or 0
        if pair := _PAIRS.get(instruction.opname):
            yield _Token(pair[0], instruction.argval[0], offset, line)
            # The first half may store the variable that the second loads, so look at the next instruction.
            yield _Token(pair[1], instruction.argval[1], instruction.offset + 2, line)
        elif instruction.opname not in _PLUMBING:
            yield _Token(_operation(instruction), instruction.argval, offset, line)


def _operation(instruction: dis.Instruction) -> str:
    """Return the name that an instruction has on Python 3.11."""
    if instruction.opname == "BINARY_OP" and instruction.argrepr == "[]":
        return "BINARY_SUBSCR"
    if isinstance(instruction.argval, slice):  # From Python 3.14, a slice may be a constant.
        return "BUILD_SLICE"
    return _PLAIN_FORMS.get(instruction.opname, instruction.opname)


def _without_autograph(tokens: list[_Token]) -> list[_Token]:
    """Turn each `ag__.ld(name)`, which is how AutoGraph writes a name, back into `name`."""
    kept = []
    position = 0
    while position < len(tokens):
        is_wrapped = [token.argument for token in tokens[position : position + 2]] == ["ag__", "ld"]
        kept.append(tokens[position + 2] if is_wrapped else tokens[position])
        position += 4 if is_wrapped else 1
    return kept


def _scope(token: _Token, code: CodeType) -> Scope | None:
    if token.argument == "ag__":
        return None
    if token.operation == "LOAD_GLOBAL":
        return Scope.GLOBAL
    if token.operation == "LOAD_DEREF" and token.argument in code.co_freevars:
        return Scope.CLOSURE
    return Scope.LOCAL if token.operation in ("LOAD_DEREF", "LOAD_FAST") else None


def _steps(tokens: Sequence[_Token], start: int) -> Iterator[tuple[Access, Any]]:
    """Yield the accesses that follow the variable at `start`."""
    position = start + 1
    while position + 1 < len(tokens):
        token, following = tokens[position : position + 2]
        if token.operation in _ATTRIBUTES and token.argument == "get" and following.operation == "LOAD_CONST":
            key = following.argument  # AutoGraph passes a call's arguments as one tuple.
            yield Access.ITEM, key[0] if isinstance(key, tuple) and key else key
            return
        if token.operation in _ATTRIBUTES:
            yield Access.ATTRIBUTE, token.argument
            position += 1
        elif following.operation == "BINARY_SUBSCR" and token.operation.startswith("LOAD_"):
            yield Access.ITEM if token.operation == "LOAD_CONST" else Access.ITEM_BY_VARIABLE, token.argument
            position += 2
        else:
            break
    if tokens[start - 1][:2] == ("LOAD_GLOBAL", "len"):
        yield Access.LENGTH, None
    elif position < len(tokens) and tokens[position].operation in _ITERATES:
        yield Access.ATTRIBUTE, "__iter__"
