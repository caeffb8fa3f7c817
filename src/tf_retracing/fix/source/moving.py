"""Moves work to where it runs once: out of loops and functions, as far as what it uses stays the same."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import libcst as cst

from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.source.draft import Draft
from tf_retracing.fix.source.file import FUNCTIONS, LOOPS, SourceFile, code, find, last_name


class Place(NamedTuple):
    beside: cst.CSTNode
    after: bool
    outermost: cst.CSTNode  # Of the loops and functions that were left.


def move_statement(
    draft: Draft,
    statement: cst.BaseStatement,
    *,
    together_with: cst.BaseStatement | None = None,
    leaves_functions: bool = True,
) -> None:
    """`together_with` is an earlier statement of the same block, which this one needs."""
    file, statements = draft.file, [together_with, statement] if together_with else [statement]
    block = file.parents[statement]
    if not isinstance(block, cst.IndentedBlock) or len(block.body) == len(statements):
        raise NoEditError("It is all that its block does, or is in no block.")
    place = _place(file, statements, leaves_functions)
    for each in statements:
        for name in _bound_names(each):
            _check_name_can_move(file, name, each, place)
    for index, each in enumerate(statements):
        lines = [line for line in each.leading_lines if line.comment]  # type: ignore[attr-defined]
        is_by_definition = any(
            isinstance(one, cst.FunctionDef | cst.ClassDef) for one in (each, place.beside)
        )
        if index or (place.after and is_by_definition):
            lines = [*_blank_lines(file, place), *lines]
        moved: Any = _reindent_docstring(file, each, place).with_changes(leading_lines=lines)
        draft.remove(each)
        draft.insert(moved, beside=place.beside, after=place.after)
    if block.body[0] in statements:
        draft.rewrite(next(each for each in block.body if each not in statements), _without_blank_lines)


def name_once(draft: Draft, uses: Sequence[cst.BaseExpression], wanted: str, value: str) -> None:
    """Assigns `value` to a new name, once, and puts that name in place of the uses that it is made from."""
    file, use = draft.file, uses[0]
    if constructor := _constructor_for(file, use):
        name = f"self.{file.unused_name(f'_{wanted}')}"
        place = Place(constructor.body.body[-1], True, constructor)
    else:
        name, place = file.unused_name(wanted), _place(file, [use], leaves_functions=True)
    new = draft.statement(f"{name} = {value}")
    if place.after and isinstance(place.beside, cst.FunctionDef | cst.ClassDef):
        new = new.with_changes(leading_lines=_blank_lines(file, place))
    draft.insert(new, beside=place.beside, after=place.after)
    for each in uses:
        draft.replace(each, name)


def _place(file: SourceFile, nodes: Sequence[cst.CSTNode], leaves_functions: bool) -> Place:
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
    while isinstance(owner := file.parents.get(file.parents[anchor]), cst.ClassDef):
        anchor = owner
    # A function's body may name what is made later, but a statement of its own can't.
    deferred = [each.body for node in nodes for each in find(node, cst.FunctionDef)]
    names = [name for node in nodes for name in file.variables(node)]
    at_once = {name.value for name in names if not any(file.is_inside(name, body) for body in deferred)}
    made = [file.statement_of(each) for name in at_once for each in needs.get(name, ())]
    later = [each for each in made if file.line_of(each) >= file.line_of(anchor)]
    if later and isinstance(outermost, FUNCTIONS):
        return Place(max(later, key=file.line_of), True, outermost)
    return Place(anchor, False, outermost)


def _needs(file: SourceFile, nodes: Sequence[cst.CSTNode]) -> dict[str, list[cst.CSTNode]]:
    """The names that some code takes from outside, each with its bindings there."""
    needs = {}
    for name in (name for node in nodes for name in file.variables(node)):
        bindings = file.bindings(name.value, name)
        is_parameter = isinstance(parent := file.parents[name], cst.Param) and parent.name is name
        outside = [each for each in bindings if not any(file.is_inside(each, node) for node in nodes)]
        if outside and not is_parameter:
            needs[name.value] = outside
    return needs


def _varies(file: SourceFile, bindings: list[cst.CSTNode], outer: cst.CSTNode) -> bool:
    if any(file.is_inside(each, outer) and each is not outer for each in bindings):
        return True
    if isinstance(outer, LOOPS) or all(isinstance(each, cst.Import | cst.ImportFrom) for each in bindings):
        return False
    # The function may be called at any time, so the name must be bound just once.
    scope = file.enclosing(bindings[0], cst.FunctionDef)
    loops = [each for each in file.ancestors(bindings[0]) if isinstance(each, LOOPS)]
    is_global_assignment = scope is not None and not file.is_inside(outer, scope)
    return len(bindings) > 1 or is_global_assignment or any(not file.is_inside(outer, each) for each in loops)


def _bound_names(statement: cst.BaseStatement) -> Iterable[cst.Name]:
    if isinstance(statement, cst.FunctionDef):
        return [statement.name]
    targets = [each.target for each in find(statement, cst.AssignTarget)]
    return [target for target in targets if isinstance(target, cst.Name)]


def _check_name_can_move(file: SourceFile, name: cst.Name, statement: cst.CSTNode, place: Place) -> None:
    home = file.enclosing(statement, cst.FunctionDef)
    strangers = (
        []
        if home is None
        else [each for each in file.variables(file.module) if not file.is_inside(each, home)]
    )
    is_leaving_home = home is not None and file.is_inside(home, place.outermost)
    has_namesake = is_leaving_home and any(each.value == name.value for each in strangers)
    if has_namesake or len(file.bindings(name.value, statement)) > 1:
        raise NoEditError(f"The name {name.value} also means something else in that file.")


def _constructor_for(file: SourceFile, use: cst.CSTNode) -> cst.FunctionDef | None:
    """The `__init__` beside the method, if `self` is all that the expression takes from there."""
    method = file.enclosing(use, cst.FunctionDef)
    owner = method and file.parents.get(file.parents[method])
    if not (method and isinstance(owner, cst.ClassDef)):
        return None
    needs = _needs(file, [use])
    if [name for name in needs if _varies(file, needs[name], method)] != ["self"]:
        return None
    methods = [each for each in owner.body.body if isinstance(each, cst.FunctionDef)]
    constructor = next((each for each in methods if each.name.value == "__init__"), None)
    if constructor is None or constructor is method or not isinstance(constructor.body, cst.IndentedBlock):
        return None
    read = {code(each) for each in find(use, cst.Attribute) if last_name(each.value) == "self"}
    assigned = [each for each in find(owner, cst.AssignTarget) if not file.is_inside(each, constructor)]
    return None if any(code(each.target) in read for each in assigned) else constructor


def _blank_lines(file: SourceFile, place: Place) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(indent=False)] * (2 if file.parents[place.beside] is file.module else 1)


def _without_blank_lines(statement: Any) -> Any:
    return statement.with_changes(leading_lines=[line for line in statement.leading_lines if line.comment])


def _reindent_docstring(file: SourceFile, statement: cst.BaseStatement, place: Place) -> cst.CSTNode:
    """LibCST indents code afresh, but rightly leaves strings alone."""
    if not (isinstance(statement, cst.FunctionDef) and statement.get_docstring()):
        return statement
    docstring = next(find(statement.body, cst.SimpleString))
    surplus = file.positions[statement].start.column - file.positions[place.beside].start.column
    character = file.module.default_indent[0]
    return statement.with_deep_changes(
        docstring, value=docstring.value.replace("\n" + character * surplus, "\n")
    )
