"""Decides whether an object that a trace takes from outside is the same at every later call."""

import libcst as cst

from tf_retracing.fix.safety import understood
from tf_retracing.fix.safety.kinds import ValueKind, ValueKinds
from tf_retracing.fix.safety.program import Program
from tf_retracing.fix.source.file import LOOPS, code, last_name

_READING_FUNCTIONS = understood.OPERATIONS | understood.PYTHON_FUNCTIONS | {"builtins.print"}


def capture_assumption(program: Program, name: cst.CSTNode) -> str | None:
    """Return what has to be assumed about a captured name, or None if its object can't go stale."""
    bindings = program.bindings(name)
    change = bindings[-1] if len(bindings) > 1 else None
    change = change or next((binding for binding in bindings if _can_run_again(program, binding, name)), None)
    kind = ValueKinds(program).of(name)
    if not change and kind in (ValueKind.VALUE, ValueKind.TENSOR):
        return None
    # A name that is assigned another name may be an alias, so its own uses don't show every change.
    value = program.assigned_value(bindings[0]) if bindings else None
    is_new = isinstance(value, cst.Call | cst.BinaryOperation | cst.List | cst.Tuple | cst.Dict)
    if not change and is_new and kind is not ValueKind.UNKNOWN:
        uses = program.uses(bindings[0])
        change = next((use for use in uses if not _is_harmless_use(program, use, kind)), None)
        if any(last_name(program.parent(use)) in understood.VARIABLE_LISTS for use in uses):
            # The program may get hold of a variable, and change a setting such as `trainable`.
            change = change or _first_attribute_assignment(program)
        if not change:
            return None
    subject = f"`{code(name).strip('()')}`"
    is_its_only_assignment = [change] == bindings
    if change and not is_its_only_assignment:
        line = program.quoted(_statement(program, change))
        return f"{subject} never changes between calls, although {line} could change it."
    return f"{program.quoted(name)} never changes between calls, and using it has no Python side effect."


def _first_attribute_assignment(program: Program) -> cst.Attribute | None:
    """Return an assignment to an attribute of something other than `self`, if the program has one."""
    others = (attribute for attribute in program.nodes(cst.Attribute) if code(attribute.value) != "self")
    return next((attribute for attribute in others if program.file_of(attribute).is_written(attribute)), None)


def _can_run_again(program: Program, binding: cst.CSTNode, reader: cst.CSTNode) -> bool:
    """Return whether a binding can give its name a new value during the life of the code that reads it."""
    file, function = program.file_of(binding), program.function_around(binding)
    if isinstance(binding, cst.Attribute):
        owner = program.class_of(function) if function else None
        is_constructor = isinstance(function, cst.FunctionDef) and function.name.value == "__init__"
        if not (is_constructor and owner and program.is_plain(owner) and code(binding.value) == "self"):
            return True
    elif function and not (program.file_of(reader) is file and file.is_inside(reader, function)):
        return True  # The name is assigned through `global` or `nonlocal`.
    loops = (outer for outer in file.ancestors(binding) if isinstance(outer, LOOPS))
    return any(program.function_around(loop) is function for loop in loops)


def _is_harmless_use(program: Program, use: cst.CSTNode, kind: ValueKind) -> bool:
    """Return whether a use is known not to change a mutable object, nor to let other code change it."""
    parent, call = program.parent(use), program.call_taking(use)
    if program.file_of(use).is_written(use):
        return False
    if kind is ValueKind.KERAS:
        is_known_member = isinstance(parent, cst.Attribute) and parent.attr.value in understood.KERAS_MEMBERS
        return is_known_member or program.call_of(use) is not None
    if call and program.library_name(call.func) in _READING_FUNCTIONS:
        return True
    if isinstance(parent, cst.Subscript):
        # An item of a container is immutable, but an item of an array may be a view of the array.
        is_written = program.file_of(use).is_written(parent)
        return not is_written if kind is ValueKind.CONTAINER else _is_harmless_use(program, parent, kind)
    if isinstance(parent, cst.BinaryOperation | cst.Comparison | cst.ComparisonTarget):
        return True
    if kind is ValueKind.ARRAY:
        return last_name(parent) in ("shape", "dtype") and not program.file_of(use).is_written(parent)
    if call:
        is_iterated = program.library_name(call.func) in understood.ITERATING_FUNCTIONS
        return is_iterated or last_name(call.func) == "gradient"
    is_looked_up = last_name(parent) in understood.LOOKUPS
    return is_looked_up or (isinstance(parent, cst.For | cst.CompFor) and parent.iter is use)


def _statement(program: Program, node: cst.CSTNode) -> cst.CSTNode:
    outers = (node, *program.file_of(node).ancestors(node))
    return next(outer for outer in outers if isinstance(outer, cst.BaseSmallStatement | cst.BaseStatement))
