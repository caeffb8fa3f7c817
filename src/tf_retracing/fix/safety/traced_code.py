"""Checks each construct in a function, and in the functions that it calls, against what is understood."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import libcst as cst

from tf_retracing.fix.safety import understood
from tf_retracing.fix.safety.captures import capture_assumption
from tf_retracing.fix.safety.kinds import ValueKind, ValueKinds
from tf_retracing.fix.safety.program import Program
from tf_retracing.fix.source.file import Definition, code, find, last_name

_TRACING = re.compile(r"\b(re-?)?trac(e|ing)", re.IGNORECASE)
_FUNCTIONS = (
    understood.OPERATIONS
    | understood.TRACED_CONTEXTS
    | understood.PYTHON_FUNCTIONS
    | understood.ITERATING_FUNCTIONS
    | understood.FUNCTION_OPTIONS
)
_CONSTRUCTS = (cst.BaseExpression, cst.BaseStatement, cst.BaseSmallStatement)  # Other nodes are their parts.
_BRANCHES = (cst.If, cst.IfExp, cst.BooleanOperation, cst.For, cst.While, cst.ListComp)
_NAMED_EXAMPLES = 3
_SKIPPED = "{} can be skipped on most calls, since it runs only in a trace."


class TraceChecker:
    """Collects what has to be assumed before a function's Python may run less often.

    `is_dynamic_size` is given only if sizes may become unknown. It says whether the edit has rewritten a node
    to use `tf.shape`.
    """

    def __init__(self, program: Program, is_dynamic_size: Callable[[cst.CSTNode], bool] | None) -> None:
        self._program, self._is_dynamic_size = program, is_dynamic_size
        self._followed: set[cst.CSTNode] = set()
        self._specific: dict[object, str] = {}  # One sentence for each subject.
        self._unknown: list[cst.CSTNode] = []  # Code that isn't understood, and belongs to no library.
        self._branches: list[cst.CSTNode] = []
        self._keras_objects: set[str] = set()  # The layers and optimizers called so far.
        self._libraries: dict[str, list[cst.CSTNode]] = defaultdict(list)

    def assumptions(self) -> Iterator[str]:
        """Yield the specific assumptions first, and then one for each library."""
        yield from self._specific.values()
        if self._branches and self._keras_objects:  # Only a function's first trace may make variables.
            objects, branch = ", ".join(sorted(self._keras_objects)), self._program.quoted(self._branches[0])
            yield f"The variables of {objects} exist after the first call, whichever way {branch} goes."
        if self._unknown:
            examples = self._examples(self._unknown)
            yield f"This code has no Python side effect, and reads nothing that changes: {examples}."
        for library, nodes in self._libraries.items():
            examples = self._examples(nodes)
            yield f"These uses of {library} have no side effect, and read nothing that changes: {examples}."

    def check_wrapper(self, wrapper: cst.BaseExpression) -> None:
        """Check a `tf.function`, written as a decorator or as a call, with the function that it wraps."""
        if decorated := self._program.file_of(wrapper).decorated_by(wrapper):
            self._follow(decorated)
        elif isinstance(wrapper, cst.Call) and wrapper.args and not wrapper.args[0].keyword:
            self._check_callee(wrapper.args[0].value)
            self._check_all(option.value for option in wrapper.args[1:])
        else:
            self._unknown.append(wrapper)

    def _follow(self, definition: Definition) -> None:
        """Check a function's decorators, defaults and body, unless that has been done."""
        if definition in self._followed:
            return
        self._followed.add(definition)
        for decorator in (written.decorator for written in getattr(definition, "decorators", ())):
            if self._program.file_of(decorator).is_tf_function(decorator):
                self._check_all(option.value for option in getattr(decorator, "args", ()))
            else:
                self._assume(decorator, "The decorator {} adds no state and no side effect.")
        for default in (parameter.default for parameter in find(definition.params, cst.Param)):
            if default and self._kind_of(default) is not ValueKind.VALUE:
                self._assume(default, "The default {} never changes between calls.")
            elif default:
                self._check(default)
        self._check(definition.body)

    def _check_all(self, nodes: Iterable[cst.CSTNode]) -> None:
        for node in nodes:
            self._check(node)

    def _check(self, node: cst.CSTNode) -> None:
        file = self._program.file_of(node)
        match node:
            case cst.Raise():  # With no `try` on the calling path, the run ends here either way.
                pass
            case cst.Attribute() | cst.Subscript() if file.is_written(node):
                self._assume(file.statement_of(node), _SKIPPED)
            case cst.Name() | cst.Attribute():
                self._check_name(node)
            case cst.Call():
                self._check_call(node)
            case cst.Arg():
                self._check(node.value)
            case cst.BinaryOperation(operator=cst.Modulo()) if self._kind_of(node.left) is ValueKind.VALUE:
                self._unknown.append(node)  # This `%` may format a tensor as text.
            case _ if isinstance(node, _CONSTRUCTS) and not isinstance(node, understood.SYNTAX):
                self._unknown.append(node)
            case _:
                if isinstance(node, _BRANCHES) and not _only_raises(node):
                    self._branches.append(node)
                    if self._is_dynamic_size:
                        self._assume(node, "Every branch of {} works when a size is unknown.")
                self._check_all(node.children)

    def _check_name(self, node: cst.Name | cst.Attribute) -> None:
        library_name = self._program.library_name(node)
        if library_name in understood.CONSTANTS or code(node) in ("True", "False", "None"):
            return
        if library_name:
            self._note_library(library_name, node)
        elif self._is_local(node):
            if code(node) == "self":
                self._unknown.append(self._program.parent(node))
        elif isinstance(node, cst.Name) or self._program.bindings(node):
            if assumption := capture_assumption(self._program, node):
                self._specific.setdefault(code(node), assumption)
        elif node.attr.value == "shape":
            self._check_size(node, node.value)
        else:
            # A layer has no variables until its first call.
            is_list = node.attr.value in understood.VARIABLE_LISTS and code(node.value) in self._keras_objects
            if not (is_list or node.attr.value in ("dtype", "values", "indices")):
                self._note_unknown(node)
            self._check(node.value)

    def _check_size(self, read: cst.CSTNode, tensor: cst.BaseExpression) -> None:
        is_captured = isinstance(tensor, cst.Name) and not self._is_local(tensor)
        if self._is_dynamic_size and not (is_captured or self._is_dynamic_size(read)):
            self._assume(self._program.parent(read), "{} still works when the size is None.")
        self._check(tensor)

    def _check_call(self, call: cst.Call) -> None:
        name = self._program.library_name(call.func)
        if name == "builtins.len" and len(call.args) == 1:
            self._check_size(call, call.args[0].value)
        elif name == "builtins.print":
            if not _TRACING.search(_constant_text(self._program, call) or ""):
                self._assume(call, _SKIPPED)
        else:
            if name not in _FUNCTIONS:
                self._check_callee(call.func)
            self._check_all(call.args)
            options = call.args[understood.INPUTS_BEFORE_AXES.get(name, len(call.args)) :]
            if self._is_dynamic_size and any(any(find(option.value, cst.Name)) for option in options):
                self._assume(call, "{} works for all its options when the rank is unknown.")

    def _check_callee(self, callee: cst.BaseExpression) -> None:
        """Follow a call into the user's function, or check that it is a known method or Keras object."""
        program = self._program
        called = (
            callee.value if isinstance(callee, cst.Attribute) and not program.bindings(callee) else callee
        )
        if self._kind_of(called) is ValueKind.KERAS:
            self._keras_objects.add(code(called))
        definition = callee if isinstance(callee, cst.Lambda) else program.binding(callee)
        is_resolved = program.library_name(callee) or program.bindings(callee)
        if isinstance(definition, cst.FunctionDef | cst.Lambda) and self._has_one_meaning(callee, definition):
            self._follow(definition)
        elif isinstance(callee, cst.Attribute) and not is_resolved:
            if callee.attr.value not in understood.TRACED_METHODS or program.members(callee.attr.value):
                self._note_unknown(callee)
            self._check(callee.value)
        else:
            self._check(callee)
            is_reported = program.library_name(callee) or code(callee) in self._specific
            if not is_reported and (self._is_local(callee) or self._kind_of(callee) is not ValueKind.KERAS):
                self._unknown.append(callee)

    def _kind_of(self, node: cst.CSTNode) -> ValueKind:
        return ValueKinds(self._program).of(node)

    def _has_one_meaning(self, callee: cst.CSTNode, definition: Definition) -> bool:
        """Return whether a callee always means this definition. A `global` statement could redefine it."""
        if owner := self._program.class_of(definition):
            return self._program.is_plain(owner)
        outer = self._program.function_around(definition)
        return outer is None or self._program.file_of(callee).is_inside(callee, outer)

    def _is_local(self, node: cst.CSTNode) -> bool:
        """Return whether a name is a parameter or a variable of a function that is being checked."""
        bindings = self._program.bindings(node) if isinstance(node, cst.Name) else []
        return bool(bindings) and set(map(self._program.function_around, bindings)) <= self._followed

    def _note_unknown(self, node: cst.Attribute) -> None:
        """Note an unknown method or attribute, under the library that made its object if one did."""
        origin: cst.CSTNode = node.value
        while isinstance(origin, cst.Call):
            origin = origin.func
        if library_name := self._program.library_name(origin):
            self._note_library(library_name, node)
        else:
            self._unknown.append(node)

    def _note_library(self, library_name: str, node: cst.CSTNode) -> None:
        library = library_name.partition(".")[0]
        (self._unknown if library == "builtins" else self._libraries[library]).append(node)

    def _assume(self, node: cst.CSTNode, sentence: str) -> None:
        self._specific.setdefault(node, sentence.format(self._program.quoted(node)))

    def _examples(self, nodes: list[cst.CSTNode]) -> str:
        distinct = list({last_name(node) or code(node): node for node in nodes}.values())
        rest = len(distinct) - _NAMED_EXAMPLES
        named = ", ".join(map(self._program.quoted, distinct[:_NAMED_EXAMPLES]))
        return f"{named} and {rest} more" if rest > 0 else named


def _only_raises(branch: cst.CSTNode) -> bool:
    match branch:
        case cst.If(body=cst.IndentedBlock(body=[cst.SimpleStatementLine(body=[cst.Raise()])]), orelse=None):
            return True
    return False


def marker_pattern(program: Program, call: cst.Call) -> str | None:
    """Return a pattern for the output of a `print` that seems only to announce a trace, or else None.

    A trial doesn't compare those lines. Unless its text is constant, such a `print` is still an assumption.
    """
    if text := _constant_text(program, call):
        return re.escape(text)
    texts = [str(string.evaluated_value) for string in find(call, cst.SimpleString)]
    texts += [part.value for part in find(call, cst.FormattedStringText)]
    text = next(filter(_TRACING.search, texts), "").strip()
    return f".*{re.escape(text)}.*" if text and program.library_name(call.func) == "builtins.print" else None


def _constant_text(program: Program, call: cst.Call) -> str | None:
    """Return the text of a `print` that writes the same line every time that its function runs."""
    words = [argument.value for argument in call.args]
    is_constant = all(isinstance(word, cst.SimpleString) for word in words)
    if program.library_name(call.func) != "builtins.print" or not words or not is_constant:
        return None
    file = program.file_of(call)
    blocks = (outer for outer in file.ancestors(call) if isinstance(outer, cst.BaseCompoundStatement))
    is_unconditional = isinstance(next(blocks, None), cst.FunctionDef)
    if not is_unconditional or any(argument.keyword for argument in call.args):
        return None
    return " ".join(str(word.evaluated_value) for word in words).strip()  # type: ignore[attr-defined]
