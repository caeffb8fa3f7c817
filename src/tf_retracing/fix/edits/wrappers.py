"""Finds the `tf.function` around a user's function, and changes its options."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from tf_retracing.explain.problem import Problem
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.source import Draft, Proposal
from tf_retracing.fix.source.arguments import with_keyword, without_keywords
from tf_retracing.fix.source.file import keyword_argument, last_name
from tf_retracing.recording import Function


class Wrapper(NamedTuple):
    """A `tf.function` in the source: either a decorator's expression, or a call such as `tf.function(f)`."""

    draft: Draft
    node: cst.BaseExpression

    @property
    def decorated(self) -> cst.FunctionDef | None:
        """Return the function that this decorates, or None if this is a call."""
        return self.draft.file.decorated_by(self.node)

    @property
    def assigned_name(self) -> str | None:
        """Return the name to which this is assigned, if it is."""
        parent = self.draft.file.parents[self.node]
        return last_name(parent.targets[0].target) if isinstance(parent, cst.Assign) else None

    def set_option(self, name: str, text: str) -> None:
        """Set a keyword argument of the `tf.function` to the expression `text`."""
        draft, column = self.draft, self.draft.file.positions[self.node].start.column
        draft.rewrite(self.node, lambda node: with_keyword(draft, _as_call(node), name, text, column))

    def drop_xla(self) -> None:
        """Remove the `jit_compile` argument. Raises NoEditError if there is none."""
        names = ("jit_compile", "experimental_compile")
        if not (isinstance(self.node, cst.Call) and any(keyword_argument(self.node, name) for name in names)):
            raise NoEditError("XLA isn't turned on by this function's own jit_compile argument.")

        def drop(call: cst.Call) -> cst.BaseExpression:
            plain = without_keywords(call, *names)
            return plain if plain.args or not self.decorated else plain.func

        self.draft.rewrite(self.node, drop)


def find_definition(proposal: Proposal, function: Function) -> tuple[Draft, cst.FunctionDef] | None:
    """Return a function's `def` with the draft of its file, or None for a lambda or a library's function."""
    if function.source is None or function.name.endswith("<lambda>"):
        return None
    draft = proposal.draft(function.source.file)
    definition = draft.file.definition_at(function.source.line)
    return (draft, definition) if definition else None


def traced_definitions(proposal: Proposal, problem: Problem) -> Iterator[tuple[Draft, cst.FunctionDef]]:
    """Yield the user's functions that ran while a problem's function was traced."""
    own, traced = problem.function.source, problem.observed.traced
    # The recorder knows each function by the eager call that led to it.
    callers = {entry.outermost for entry in traced if own and entry.site[:2] == own[:2]}
    sites = [*([own] if own else []), *(entry.site for entry in traced if entry.outermost in callers)]
    for file, line in dict.fromkeys((site.file, site.line) for site in sites):
        with contextlib.suppress(NoEditError):
            draft = proposal.draft(file)
            if definition := draft.file.definition_at(line):
                yield draft, definition


def find_wrapper(proposal: Proposal, function: Function) -> Wrapper:
    """Return the `tf.function` around a function. Raises NoEditError if it can't be found."""
    if found := find_definition(proposal, function):
        draft, definition = found
        for decorator in definition.decorators:
            if draft.file.is_tf_function(decorator.decorator):
                return Wrapper(draft, decorator.decorator)
    if function.maker and not function.maker.call:
        draft = proposal.draft(function.maker.site.file)
        calls = draft.file.calls_on_line(function.maker.site.line)
        calls = [call for call in calls if draft.file.is_tf_function(call)]
        named = [call for call in calls if call.args and last_name(call.args[0].value) == function.name]
        if len(named or calls) == 1:
            return Wrapper(draft, (named or calls)[0])
    raise NoEditError("The tf.function around this function couldn't be found in your code.")


def find_helper_call(proposal: Proposal, function: Function) -> Wrapper | None:
    """Return the decorator or the call that gives a function to a helper that wraps it, if there is one."""
    if (site := function.asked_at) is None:
        return None
    draft, found = proposal.draft(site.file), find_definition(proposal, function)
    if found and found[0] is draft and len(found[1].decorators) == 1:
        return Wrapper(draft, found[1].decorators[0].decorator)
    name = function.name.rpartition(".")[2]
    for call in draft.file.calls_on_line(site.line):
        first = call.args[0].value if call.args else None
        if first and (last_name(first) == name or isinstance(first, cst.Lambda)):
            return Wrapper(draft, call)
    raise NoEditError(f"Line {site.line} doesn't name the function that it wraps.")


def _as_call(node: cst.BaseExpression) -> cst.Call:
    return node if isinstance(node, cst.Call) else cst.Call(node)
