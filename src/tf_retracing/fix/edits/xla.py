"""The edit that turns XLA off."""

from tf_retracing.explain.problem import Problem
from tf_retracing.explain.remedy.actions import DropXla, XlaSwitch
from tf_retracing.fix.edits.candidate import Candidate, logged_name
from tf_retracing.fix.edits.wrappers import find_wrapper
from tf_retracing.fix.errors import NoEditError
from tf_retracing.fix.safety import Program
from tf_retracing.fix.source import Proposal
from tf_retracing.fix.source.arguments import with_keyword
from tf_retracing.fix.verify.evidence import TrialCriteria
from tf_retracing.recording import Site

ASSUMPTION = "Nothing relies on XLA, which is faster for some inputs and accepts an index out of range."


def drop_xla(problem: Problem, action: DropXla, proposal: Proposal, program: Program) -> Candidate:
    """Turn XLA off where it was turned on: in the `tf.function`, or in Keras's `compile()`."""
    function = problem.function
    if action.switch is XlaSwitch.AUTO_CLUSTERING:
        raise NoEditError("Auto-clustering is on for the whole program, and not for this function alone.")
    if action.switch is XlaSwitch.FUNCTION:
        find_wrapper(proposal, function).drop_xla()
        description = f"Drop jit_compile from {function.name}"
    else:
        _compile_without_xla(proposal, action.site)
        description = "Pass jit_compile=False to compile()"
    criteria = TrialCriteria(logged_name(function), must_be_faster=True)
    return Candidate(description, proposal.sources(), criteria, (ASSUMPTION,), shares_graphs=False)


def _compile_without_xla(proposal: Proposal, site: Site | None) -> None:
    """Pass `jit_compile=False`. Leaving the argument out would mean "auto", which is XLA again on a GPU."""
    if site is None:
        raise NoEditError("Your code doesn't call compile() on this model.")
    draft = proposal.draft(site.file)
    calls = draft.file.calls_on_line(site.line, "compile")
    if len(calls) != 1 or any(argument.star for argument in calls[0].args):
        raise NoEditError(f"Line {site.line} doesn't write out the arguments of compile().")
    draft.rewrite(calls[0], lambda call: with_keyword(draft, call, "jit_compile", "False", column=0))
