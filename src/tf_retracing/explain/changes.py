"""Finds which arguments differed between a function's builds, and how."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tf_retracing.explain.causes import Cause
from tf_retracing.recording import PER_REPLICA, Argument, Kind

SHOWN_VALUES = 4
SEQUENCES = ("list", "tuple")
_SHOWN_ITEMS = 2
_CAUSES = {
    Kind.VARIABLE: Cause.VARIABLE,
    Kind.VALUE: Cause.PYTHON_VALUE,
    Kind.OBJECT: Cause.OBJECT_IDENTITY,
    Kind.CONTAINER: Cause.STRUCTURE,
    Kind.OPAQUE: Cause.UNKNOWN,
}
# An aspect is one way in which an argument can differ between calls, and is named by the cause it leads to.
_Aspect = Cause | None
_KIND = None  # The one aspect with no cause of its own: being a tensor, a value or a container.
_PREFIXES = {Cause.SHAPE: "shape ", Cause.DTYPE: "dtype "}


@dataclass(frozen=True)
class Variation:
    """One way in which one argument varied, such as in its shape."""

    path: str  # Empty for the set of keyword arguments itself.
    cause: Cause
    texts: tuple[str, ...]  # One for each distinct value, in order of appearance.
    nodes: tuple[Argument, ...]  # The argument that goes with each text.

    def __str__(self) -> str:
        """Return a line such as "x: shape (2,) → (3,)"."""
        more = f" → … ({len(self.texts)} in all)" if len(self.texts) > SHOWN_VALUES else ""
        values = " → ".join(self.texts[:SHOWN_VALUES])
        return f"{self.path or 'arguments'}: {_PREFIXES.get(self.cause, '')}{values}{more}"


def find_changes(calls: Sequence[Argument]) -> list[Variation]:
    """Return every way in which the arguments varied, ordered by the number of distinct values.

    The change with the most values comes first. Among equals, the outermost comes first.
    """
    seen: dict[tuple[str, _Aspect], dict[object, tuple[str, Argument]]] = defaultdict(dict)
    for call in dict.fromkeys(calls):
        for path, node in walk("", call):
            for aspect, value, text in _aspects(node):
                seen[path, aspect].setdefault(value, (text, node))
    changes = [
        Variation(path, Cause.STRUCTURE if aspect is _KIND else aspect, *zip(*values.values(), strict=True))
        for (path, aspect), values in seen.items()
        if len(values) > 1
    ]
    resized = [
        change
        for change in changes
        if change.cause == Cause.STRUCTURE and change.nodes[0].type_name in SEQUENCES
    ]

    def rank(change: Variation) -> tuple[int, bool]:
        """Return the sort key. A list whose length varies ranks above its own items."""
        items = [other for other in changes if _is_inside(other, change)] if change in resized else []
        is_item = any(_is_inside(change, whole) for whole in resized)
        return -max(len(member.texts) for member in (change, *items)), is_item

    return sorted(changes, key=rank)


def holds_python_values(node: Argument) -> bool:
    """Return whether the argument is a list or tuple of only numbers and strings, at any depth."""
    items = (child for _, child in node.children)
    return node.type_name in SEQUENCES and all(
        item.kind is Kind.VALUE or holds_python_values(item) for item in items
    )


def _is_inside(item: Variation, whole: Variation) -> bool:
    return item.path.startswith(f"{whole.path}[")


def walk(path: str, node: Argument) -> Iterator[tuple[str, Argument]]:
    """Yield an argument and everything inside it, each with its path. A list of Python values stays whole."""
    if node.type_name == PER_REPLICA:  # The user passed one batch, so its replicas' shares keep its path.
        for _, shares in node.children:
            for _, share in shares.children:
                yield from walk(path, share)
        return
    yield path, node
    if not holds_python_values(node):
        for step, child in node.children:
            yield from walk(path + step, child)


def _contents(node: Argument) -> str:
    if node.kind is Kind.VALUE:
        return node.text
    items = [_contents(child) for _, child in node.children[:_SHOWN_ITEMS]]
    more = ", …" if len(node.children) > _SHOWN_ITEMS else ""
    return f"[{', '.join(items)}{more}]"


def _aspects(node: Argument) -> Iterator[tuple[_Aspect, object, str]]:
    """Yield each aspect in which an argument can differ, with the value to compare and the text to show."""
    if node.kind is Kind.TENSOR:
        yield Cause.SHAPE, node.shape, "unknown" if node.shape is None else str(node.shape)
        yield Cause.DTYPE, node.dtype, node.dtype
        yield _KIND, (node.type_name, node.ragged), node.type_name
    else:
        # A dict's text lists its keys in order, which TensorFlow ignores.
        text = None if node.kind is Kind.CONTAINER else node.text
        yield _CAUSES[node.kind], (node.type_name, text, node.digest), node.text
        yield _KIND, node.kind, node.text
        if node.children and holds_python_values(node):
            yield Cause.PYTHON_VALUE, node, _contents(node)
