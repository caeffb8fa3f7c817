"""Generates each case's notebook, and executes notebooks once for each state of their code."""

import os
import re
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tf_retracing.catalog import CaseInfo
from tf_retracing.errors import UsageError
from tf_retracing.site.builder import plain
from tf_retracing.site.cache import cached
from tf_retracing.site.excerpts import pieces

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
WARNING = re.compile(r"WARNING:tensorflow:\d+ out of the last \d+ calls .*")
TRY_OUT = '''
import tf_retracing


def try_out(variant, size={size}):
    """Run one pass of a variant. Returns the diagnosis."""
    inputs = case.inputs(size)
    with tf_retracing.record() as report:
        output = variant(inputs)()
    verdict = "right" if case.is_right(output, size) else "wrong"
    print(f"traces: {{report.traces}}, XLA compiles: {{report.xla_compiles}}, output: {{verdict}}")
    return report
'''


def case_notebook(case: CaseInfo) -> NotebookNode:
    """The whole module, a cell for each variant. The first bad variant and the best fix are run."""
    variants = {variant.name: variant for variant in case.variants}
    cells = [
        new_markdown_cell(
            f"# {case.name} notebook\n\n{plain(case.summary)}\n\n"
            "This notebook needs only TensorFlow and tf-retracing. It runs the bad variant and the best fix; "
            "pass any other variant to `try_out`. Its seconds are only a guide, since variants here share "
            "one process.\n\n## The job"
        )
    ]
    pending: list[str] = []
    for piece in pieces(case):
        variant = variants.get(piece.name or "")
        if variant is not None:
            cells.append(new_markdown_cell(f"## {plain(variant.name)} ({variant.role})"))
        pending.append(piece.text)
        if variant is not None or piece.text.lstrip().startswith("case = "):
            cells.append(new_code_cell("\n".join(pending).strip()))
            pending = []
            if variant is None:
                cells.append(new_code_cell(TRY_OUT.format(size=case.demo_size).strip()))
            elif variant in (case.first_bad, case.best_fix):
                cells.append(new_code_cell(f"try_out({variant.name})"))
    return new_notebook(cells=cells)


def written_notebook(script: Path) -> NotebookNode:
    return jupytext.read(script)


def executed(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL})
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # Random by default, which would defeat the cache.
    return nbformat.reads(cached(nbformat.writes(notebook), lambda: _execute(notebook)), as_version=4)


def printed(notebook: NotebookNode, cell_source: str) -> str:
    """Everything that the cell with this source wrote to its streams."""
    cell = next(cell for cell in notebook.cells if cell.source == cell_source)
    return "".join(output.text for output in cell.outputs if output.output_type == "stream")


def _execute(notebook: NotebookNode) -> str:
    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", "KERAS_BACKEND": "tensorflow"}
    client = NotebookClient(
        notebook,
        timeout=600,
        record_timing=False,
        coalesce_streams=True,
        extra_arguments=["--log-level=ERROR"],
    )
    try:
        with Path(os.devnull).open("w") as silence:
            client.execute(env=environment, stdout=silence, stderr=silence)
    except CellExecutionError as error:
        raise UsageError(f"{notebook.cells[0].source.splitlines()[0].lstrip('# ')} failed: {error}") from None
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        _keep_only_retracing_warnings(cell)
    return nbformat.writes(notebook)


def _keep_only_retracing_warnings(cell: NotebookNode) -> None:
    """TensorFlow's start-up lines go to the same stream, and would render as red blocks."""
    for output in cell.outputs:
        if output.output_type == "stream" and output.name == "stderr":
            output.text = "".join(f"{warning}\n" for warning in WARNING.findall(output.text))
    cell.outputs = [output for output in cell.outputs if output.get("text") != ""]
