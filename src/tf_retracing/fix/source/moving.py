"""Moves code out of loops and functions so that it runs once, as far as the names that it uses allow."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import libcst as cst

from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.source.draft import Draft
from tf_retracing.fix.source.file import FUNCTIONS, LOOPS, SourceFile, code, find, last_name

_DEFINITIONS = (cst.FunctionDef, cst.ClassDef)  # Blank lines set these apart from their neighbours.


class Destination(NamedTuple):
    """Where moved code goes: before or after the statement `beside`."""

    beside: cst.CSTNode
    after: bool
    outermost: cst.CSTNode  # The outermost loop or function that the code leaves.


def move_statement(
    draft: Draft,
    statement: cst.BaseStatement,
    *,
    together_with: cst.BaseStatement | None = None,
    leaves_functions: bool = True,
) -> None:
    """Move a statement out of every loop and function that it can leave. Raises NoEditError if there is none.

    `together_with` is an earlier statement of the same block, which this one needs and which moves too.
    """
    file, statements = draft.file, [together_with, statement] if together_with else [statement]
    block = file.parents[statement]
    if not isinstance(block, cst.IndentedBlock) or len(block.body) == len(statements):
        raise NoEditError("The statement can't move, since it is at the top level or alone in its block.")
    place = _place(file, statements, leaves_functions)
    for moving in statements:
        for name in _bound_names(moving):
            _check_name_can_move(file, name, moving, place)
    for index, moving in enumerate(statements):
        lines = [line for line in moving.leading_lines if line.comment]  # type: ignore[attr-defined]
        is_set_apart = isinstance(moving, _DEFINITIONS) or isinstance(place.beside, _DEFINITIONS)
        if index or (place.after and is_set_apart):
            lines = [*_blank_lines(file, place), *lines]
        moved: Any = _reindent_docstring(file, moving, place).with_changes(leading_lines=lines)
        draft.remove(moving)
        draft.insert(moved, beside=place.beside, after=place.after)
    if block.body[0] in statements:
        draft.rewrite(
            next(staying for staying in block.body if staying not in statements), _without_blank_lines
        )


def name_once(draft: Draft, uses: Sequence[cst.BaseExpression], wanted: str, value: str) -> None:
    """Assign the expression `value` to a new name where that runs once, and replace `uses` by the name."""
    file, use = draft.file, uses[0]
    if constructor := _constructor_for(file, use):
        name = f"self.{file.unused_name(f'_{wanted}')}"
        place = Destination(constructor.body.body[-1], True, constructor)
    else:
        name, place = file.unused_name(wanted), _place(file, [use], leaves_functions=True)
    new = draft.statement(f"{name} = {value}")
    if place.after and isinstance(place.beside, _DEFINITIONS):
        new = new.with_changes(leading_lines=_blank_lines(file, place))
    draft.insert(new, beside=place.beside, after=place.after)
    for replaced in uses:
        draft.replace(replaced, name)


def _place(file: SourceFile, nodes: Sequence[cst.CSTNode], leaves_functions: bool) -> Destination:
    """Find the outermost place to which some code can move. Raises NoEditError if it can't move at all."""
    needs = _needs(file, nodes)
    outermost, obstacle = None, "It isn't inside a loop or a function that it could leave."
    for outer in file.ancestors(nodes[0]):
        if isinstance(outer, FUNCTIONS) and not leaves_functions:
            break
        if isinstance(outer, LOOPS + FUNCTIONS):
            if name := next((name for name in needs if _varies(file, needs[name], outer)), None):
                obstacle = f"It uses {name}, which can differ each time."
                break
            outermost = outer
    if outermost is None:
        raise NoEditError(obstacle)
    anchor: cst.CSTNode = file.statement_of(outermost)
    while isinstance(owner := file.owner_of(anchor), cst.ClassDef):
        anchor = owner
    # The code must come after the names that it evaluates at once. A function's body may use later ones.
    deferred = [function.body for node in nodes for function in find(node, cst.FunctionDef)]
    names = [name for node in nodes for name in file.variables(node)]
    at_once = {name.value for name in names if not any(file.is_inside(name, body) for body in deferred)}
    made = [file.statement_of(binding) for name in at_once for binding in needs.get(name, ())]
    later = [statement for statement in made if file.line_of(statement) >= file.line_of(anchor)]
    if later and isinstance(outermost, FUNCTIONS):
        return Destination(max(later, key=file.line_of), True, outermost)
    return Destination(anchor, False, outermost)


def _needs(file: SourceFile, nodes: Sequence[cst.CSTNode]) -> dict[str, list[cst.CSTNode]]:
    """Return the names that some code takes from outside itself, each with its bindings there."""
    needs = {}
    for name in (name for node in nodes for name in file.variables(node)):
        bindings = file.bindings(name.value, name)
        is_parameter = isinstance(parent := file.parents[name], cst.Param) and parent.name is name
        outside = [
            binding for binding in bindings if not any(file.is_inside(binding, node) for node in nodes)
        ]
        if outside and not is_parameter:
            needs[name.value] = outside
    return needs


def _varies(file: SourceFile, bindings: list[cst.CSTNode], outer: cst.CSTNode) -> bool:
    """Return whether a name with these bindings can differ between two passes of a loop or a function."""
    if any(file.is_inside(binding, outer) and binding is not outer for binding in bindings):
        return True
    if isinstance(outer, LOOPS) or all(
        isinstance(binding, cst.Import | cst.ImportFrom) for binding in bindings
    ):
        return False
    # The function may be called at any time, so the name must be bound just once.
    scope = file.enclosing(bindings[0], cst.FunctionDef)
    loops = [loop for loop in file.ancestors(bindings[0]) if isinstance(loop, LOOPS)]
    is_global_assignment = scope is not None and not file.is_inside(outer, scope)
    return len(bindings) > 1 or is_global_assignment or any(not file.is_inside(outer, loop) for loop in loops)


def _bound_names(statement: cst.BaseStatement) -> Iterable[cst.Name]:
    if isinstance(statement, cst.FunctionDef):
        return [statement.name]
    targets = [assigned.target for assigned in find(statement, cst.AssignTarget)]
    return [target for target in targets if isinstance(target, cst.Name)]


def _check_name_can_move(
    file: SourceFile, name: cst.Name, statement: cst.CSTNode, place: Destination
) -> None:
    """Raise NoEditError if the name that a moving statement binds has another meaning where it would go."""
    home, has_namesake = file.enclosing(statement, cst.FunctionDef), False
    if home and file.is_inside(home, place.outermost):
        namesakes = (other for other in file.variables(file.module) if other.value == name.value)
        has_namesake = not all(file.is_inside(other, home) for other in namesakes)
    if has_namesake or len(file.bindings(name.value, statement)) > 1:
        raise NoEditError(f"The name {name.value} also means something else in that file.")


def _constructor_for(file: SourceFile, use: cst.CSTNode) -> cst.FunctionDef | None:
    """Return the `__init__` into which an expression in a method can move, if there is one.

    The expression may take only `self` from the method, and read only attributes that `__init__` alone sets.
    """
    method = file.enclosing(use, cst.FunctionDef)
    owner = method and file.owner_of(method)
    if not (method and isinstance(owner, cst.ClassDef)):
        return None
    needs = _needs(file, [use])
    if [name for name in needs if _varies(file, needs[name], method)] != ["self"]:
        return None
    methods = [member for member in owner.body.body if isinstance(member, cst.FunctionDef)]
    constructor = next((member for member in methods if member.name.value == "__init__"), None)
    if constructor is None or constructor is method or not isinstance(constructor.body, cst.IndentedBlock):
        return None
    read = {code(attribute) for attribute in find(use, cst.Attribute) if last_name(attribute.value) == "self"}
    assigned = [store for store in find(owner, cst.AssignTarget) if not file.is_inside(store, constructor)]
    return None if any(code(store.target) in read for store in assigned) else constructor


def _blank_lines(file: SourceFile, place: Destination) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(indent=False)] * (2 if file.parents[place.beside] is file.module else 1)


def _without_blank_lines(statement: Any) -> Any:
    return statement.with_changes(leading_lines=[line for line in statement.leading_lines if line.comment])


def _reindent_docstring(file: SourceFile, statement: cst.BaseStatement, place: Destination) -> cst.CSTNode:
    """Return a function with its docstring indented for its new place. LibCST reindents only code."""
    if not (isinstance(statement, cst.FunctionDef) and statement.get_docstring()):
        return statement
    docstring = next(find(statement.body, cst.SimpleString))
    surplus = file.positions[statement].start.column - file.positions[place.beside].start.column
    character = file.module.default_indent[0]
    return statement.with_deep_changes(
        docstring, value=docstring.value.replace("\n" + character * surplus, "\n")
    )
