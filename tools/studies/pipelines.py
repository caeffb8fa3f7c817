"""Writes two cases with input pipelines, and edits that slow them down, for `make gate-check`."""

from dataclasses import dataclass
from pathlib import Path

_SOURCES = {
    "storage.py": """import queue, threading, time
import tensorflow as tf
from tf_retracing.case import Case

FETCH_SECONDS = 0.015
case = Case(default_size=20, inputs=lambda size: [tf.ones([384, 384])] * size)

@tf.function
def step(batch):
    for _ in range(16):
        batch = tf.tanh(batch @ batch)
    return tf.reduce_sum(batch)

@case.variant()
def as_shipped(batches):
    def fetch(ready):
        for batch in batches:
            time.sleep(FETCH_SECONDS)
            ready.put(batch)

    def run():
        ready = queue.Queue(20)
        threading.Thread(target=fetch, args=[ready]).start()
        return [step(ready.get()).numpy() for _ in batches]

    return run
""",
    "training.py": """import tensorflow as tf
from tf_retracing.case import Case

PRODUCTS = 10
UNUSED_OPERATIONS = 300
case = Case(default_size=20, inputs=lambda size: (size, tf.ones([256, 1024]), tf.eye(1024)))

@tf.function
def step(batch, weights):
    for _ in range(UNUSED_OPERATIONS):  # These cost time to trace, and none to run.
        tf.negative(batch)
    for _ in range(PRODUCTS):
        batch = tf.tanh(batch @ weights)
    return tf.reduce_sum(batch)

@case.variant()
def as_shipped(inputs):
    steps, rows, weights = inputs
    data = tf.data.Dataset.from_tensor_slices(rows).map(tf.sin).batch(32, True).repeat().prefetch(2)
    return lambda: [step(batch, weights).numpy() for batch in data.take(steps)]
""",
}


@dataclass(frozen=True)
class PipelineEdit:
    """A replacement of some text in one of the two cases."""

    label: str
    case_file: str
    old: str
    new: str
    threshold: int = 5

    def apply(self, project: Path) -> None:
        """Write the edited case."""
        (project / self.case_file).write_text(_SOURCES[self.case_file].replace(self.old, self.new))


PIPELINE_EDITS = {
    "storage": PipelineEdit("A read-ahead fetch slowed from 15 ms to 40 ms", "storage.py", "0.015", "0.04"),
    "kernels": PipelineEdit(
        "20% more kernel work, in a job fed by tf.data", "training.py", "PRODUCTS = 10", "PRODUCTS = 12"
    ),
    "trace": PipelineEdit("Twice the operations to trace, in that job", "training.py", "= 300", "= 600"),
    "pipeline-comment": PipelineEdit(
        "A comment in that job", "training.py", "PRODUCTS = 10", "PRODUCTS = 10  # A comment."
    ),
}


def write_pipelines(project: Path) -> None:
    """Write both cases, unedited."""
    for name, source in _SOURCES.items():
        (project / name).write_text(source)
