"""Find which arguments differed between a function's builds, and how."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tf_retracing.recorder import Argument, Kind

SHOWN_VALUES = 4
_CAUSES = {
    Kind.VARIABLE: "variable",
    Kind.VALUE: "python-value",
    Kind.OBJECT: "object-identity",
    Kind.CONTAINER: "structure",
    Kind.OPAQUE: "unknown",
}
_PREFIXES = {"shape": "shape ", "dtype": "dtype "}


@dataclass(frozen=True)
class Change:
    """One respect in which one argument varied."""

    path: str  # Empty for the set of keyword arguments itself.
    cause: str
    texts: tuple[str, ...]  # One for each distinct value, in order of appearance.
    nodes: tuple[Argument, ...]

    def __str__(self) -> str:
        more = f" → … ({len(self.texts)} in all)" if len(self.texts) > SHOWN_VALUES else ""
        values = " → ".join(self.texts[:SHOWN_VALUES])
        return f"{self.path or 'arguments'}: {_PREFIXES.get(self.cause, '')}{values}{more}"


def find_changes(calls: Sequence[Argument]) -> list[Change]:
    """Every change, the one with the most distinct values first, and the outermost first among equals."""
    seen: dict[tuple[str, str], dict[object, tuple[str, Argument]]] = defaultdict(dict)
    for call in dict.fromkeys(calls):
        for path, node in _walk("", call):
            for aspect, value, text in _aspects(node):
                seen[path, aspect].setdefault(value, (text, node))
    changes = [
        Change(path, "structure" if aspect == "type" else aspect, *zip(*values.values(), strict=True))
        for (path, aspect), values in seen.items()
        if len(values) > 1
    ]
    return sorted(changes, key=lambda change: -len(change.texts))


def _walk(path: str, node: Argument) -> Iterator[tuple[str, Argument]]:
    yield path, node
    for step, child in node.children:
        yield from _walk(path + step, child)


def _aspects(node: Argument) -> Iterator[tuple[str, object, str]]:
    """Each respect in which a node can differ from another: its name, what to compare and what to show."""
    if node.kind is Kind.TENSOR:
        yield "shape", node.shape, "unknown" if node.shape is None else str(node.shape)
        yield "dtype", node.dtype, node.dtype
        yield "type", (node.type_name, node.identity), node.type_name
    else:
        # A dict's text lists its keys in order, which TensorFlow ignores.
        text = None if node.kind is Kind.CONTAINER else node.text
        yield _CAUSES[node.kind], (node.type_name, text, node.identity), node.text
        yield "type", node.kind, node.text
