"""Times the tf.data pipeline that Keras builds for each call of predict, evaluate or fit."""

import time
from dataclasses import dataclass, field

from tf_retracing.recording import START_NANOSECONDS, Build, ModelCall, Origin


@dataclass
class _Pipeline:
    first: Build
    start: float
    stages: set[object] = field(default_factory=set)


class PipelineTimer:
    """Measures from a pipeline's first trace until the model runs, excluding the traces in between."""

    def __init__(self) -> None:
        self.open: _Pipeline | None = None

    def trace_begins(self, build: Build) -> None:
        """Start timing if this trace is the first stage of a new Keras pipeline."""
        if build.function.origin is Origin.DATASET and build.model_call and build.parent is None:
            stage = (build.model_call.stage, build.function.definition)
            # A model that runs eagerly never ends the last call's pipeline.
            if not (self.open and _is_same_call(self.open, build.model_call)) or stage in self.open.stages:
                self.open = _Pipeline(build, time.perf_counter())
            self.open.stages.add(stage)

    def trace_ends(self, build: Build) -> None:
        """Take a finished trace's time off the open pipeline."""
        if pipeline := self.open:
            pipeline.start += build.seconds

    def graph_runs(self, call: ModelCall | None) -> None:
        """Stop timing. If the same Keras call is still running, charge the time to the first trace."""
        pipeline, self.open = self.open, None
        if pipeline and call and _is_same_call(pipeline, call):
            seconds = time.perf_counter() - pipeline.start
            pipeline.first.counters[START_NANOSECONDS] = max(int(seconds * 1e9), 0)


def _is_same_call(pipeline: _Pipeline, call: ModelCall) -> bool:
    first = pipeline.first.model_call
    return first is not None and (first.model, first.name) == (call.model, call.name)
