"""Checks the code that leads to a call, which may catch the call's errors or trace the call itself."""

from collections.abc import Iterable, Iterator

import libcst as cst

from tf_retracing.fix.safety import understood
from tf_retracing.fix.safety.program import Program
from tf_retracing.fix.source.file import code, find, last_name

_UNSEEN = "doesn't catch this call's errors, and isn't inside another tf.function."
_CONSUMERS = {f"builtins.{name}" for name in ("sum", "min", "max", "list", "tuple", "sorted")}


def uses_of_wrapper(program: Program, wrapper: cst.BaseExpression) -> list[cst.BaseExpression]:
    """Return the expressions that stand for a `tf.function`, whether they call it or pass it on."""
    parent = program.parent(wrapper)
    if isinstance(parent, cst.Decorator):
        return program.uses(program.parent(parent))
    if isinstance(parent, cst.Assign) and len(parent.targets) == 1:
        target = parent.targets[0].target
        if last_name(target):
            return program.uses(target)
    return [wrapper]


def calling_path_assumptions(program: Program, callees: Iterable[cst.CSTNode]) -> Iterator[str]:
    """Yield the assumptions about the code that calls some expressions, as far out as the top level."""
    waiting = list(callees)
    for callee in waiting:
        call = program.call_of(callee)
        if call is None:
            yield f"The code that receives {program.quoted(callee)} {_UNSEEN}"
            continue
        function = program.function_around(call)
        yield from _surroundings(program, call, function)
        if function and (uses := _known_uses(program, function)) is not None:
            waiting += [use for use in uses if use not in waiting]
        elif function:
            yield f"The code that calls {program.quoted(getattr(function, 'name', function))} {_UNSEEN}"


def _surroundings(program: Program, call: cst.Call, function: cst.CSTNode | None) -> Iterator[str]:
    """Yield an assumption for each `try`, `with` or generator around a call, within its function."""
    for outer in program.file_of(call).ancestors(call):
        if outer is function:
            break
        if isinstance(outer, cst.Try | cst.TryStar):
            for handler in outer.handlers:
                if not (handler.type and code(handler.type) == "KeyboardInterrupt"):
                    yield (
                        f"{program.quoted(handler)} doesn't depend on this call's errors, which the edit may "
                        "change or remove."
                    )
            if outer.finalbody:
                yield f"{program.quoted(outer.finalbody)} doesn't hide this call's errors by leaving early."
        elif isinstance(outer, cst.With):
            for context in (item.item for item in outer.items):
                if program.library_name(getattr(context, "func", context)) not in understood.CALLING_CONTEXTS:
                    yield f"{program.quoted(context)} catches no error, and doesn't change what is traced."
        elif isinstance(outer, cst.GeneratorExp):
            consumer = program.call_taking(outer)
            if not (consumer and program.library_name(consumer.func) in _CONSUMERS):
                yield f"The code that iterates over {program.quoted(outer)} {_UNSEEN}"


def _known_uses(program: Program, function: cst.FunctionDef | cst.Lambda) -> list[cst.BaseExpression] | None:
    """Return a function's uses, or None if it can also run where the source doesn't name it."""
    if isinstance(function, cst.Lambda) or function.asynchronous or any(find(function, cst.Yield)):
        return None
    decorators = {program.library_name(written.decorator) for written in function.decorators}
    has_other_decorator = decorators - {"builtins.staticmethod", "builtins.classmethod"}
    if has_other_decorator or not is_called_by_name(program, function):
        return None
    # With no use at all, the caller is outside the program, as a test runner or a web server is.
    return program.uses(function) or None


def is_called_by_name(program: Program, function: cst.FunctionDef) -> bool:
    """Return whether a function runs only where it is named, and never from Python or a base class."""
    owner = program.class_of(function)
    return owner is None or (program.is_plain(owner) and not function.name.value.startswith("__"))
