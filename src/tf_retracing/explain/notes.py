"""Writes a report's notes: on harmless repeats, and on what the recorder couldn't see."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tf_retracing.explain import noise, rule
from tf_retracing.explain.builds import grouped, root_of
from tf_retracing.explain.causes import Excuse
from tf_retracing.explain.faults import FoundFaults
from tf_retracing.explain.places import function_name, leading_build, with_place
from tf_retracing.explain.render import counted
from tf_retracing.recording import Build, Origin, Recording

_EXCUSES = {
    Excuse.ARCHITECTURES: (
        "{} models were traced here. They differ in architecture, so each needs its own graph."
    ),
    Excuse.FOLDS: "Keras built {} tf.data pipelines here, one for each training or its scoring, as it must.",
    Excuse.NESTED_ONCE: "It was traced {} times within one trace of its caller, and that cost doesn't recur.",
}
_HARMLESS = "TensorFlow's warning about it is harmless."


def harmless_notes(process: Recording, found: FoundFaults, directory: Path) -> Iterator[str]:
    """Yield notes on repeats that are no finding, so that every retracing warning is explained."""
    blamed = {build for fault in found.faults for build in fault.builds}
    warned = {warning.build for warning in process.warnings if warning.build} - blamed

    def note(builds: Sequence[Build], text: str) -> str:
        """Return a note on the builds, and mark their warnings as explained."""
        members = set(builds)
        explained = {build for build in warned if build in members or root_of(build) in members}
        warned.difference_update(explained)
        verdict = f" {_HARMLESS}" if explained and not noise.repeating(builds) else ""
        lead = leading_build(builds)
        return f"{with_place(function_name(lead), lead.site, directory)}: {text}{verdict}"

    for fault in found.excused:
        if fault.excuse and not blamed.issuperset(fault.culprits):
            yield note(fault.culprits, _EXCUSES[fault.excuse].format(fault.repeats))
    all_traces = [build for build in process.builds if not build.xla_compiles]
    for traces in grouped(all_traces, lambda trace: trace.function.definition):
        own = [trace for trace in traces if trace.function.origin is Origin.USER and trace not in blamed]
        if seeded := noise.repeating(own):
            advice = f"If that matters, see cases/{noise.CASE}/ on the site."
            yield note(traces, f"{len(seeded)} graphs of it ran. {noise.REPEATS}. {advice}")
        if warned.isdisjoint(traces):
            continue
        if any(trace.replica for trace in traces):
            yield note(traces, "tf.distribute traces it once for each replica, by design.")
        elif any(root_of(trace).is_routine for trace in warned.intersection(traces)):
            yield note(traces, "TensorFlow traces it several times by design, as when saving or loading.")
        else:
            yield note(traces, _usage(traces))


def blind_spots(process: Recording) -> Iterator[str]:
    """Yield notes on what the recorder is known to have missed in one process."""
    yield from sorted(process.unseen)
    recorded = set(process.builds)
    for warning in process.warnings:
        if warning.build not in recorded:
            yield (
                "The traces behind this warning weren't recorded: "
                f"{warning.message.partition(' Tracing is')[0]}"
            )
    unmatched = process.xla_compiles - sum(build.xla_compiles for build in process.builds)
    if unmatched >= rule.FEW:
        yield f"{unmatched} XLA compilations happened outside any call from Python, as in a tf.data pipeline."


def combined(notes: Sequence[str]) -> list[str]:
    """Merge equal notes from several processes into one, which says how many there were."""
    return [note + (f" ({count} processes)" if count > 1 else "") for note, count in Counter(notes).items()]


def _usage(traces: Sequence[Build]) -> str:
    functions = len({trace.function for trace in traces})
    separate = f" for {functions} separate models or functions, which TensorFlow counts as one"
    shared = separate if functions > 1 else ""
    runs = counted(sum(trace.runs for trace in traces), "time")
    return (
        f"It was traced {counted(len(traces), 'time')}{shared}, and ran {runs}: "
        "too little waste for a finding."
    )
