"""Generates each case's notebook, and fills in a notebook's outputs."""

import ast
import json
import re
from functools import partial
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tf_retracing.bench.catalog import CaseInfo, VariantInfo
from tools.site.builder import plain
from tools.site.cache import CachedRun
from tools.site.running import run_cells
from tools.site.wheel import install_line
from tools.stories import Story

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_KERAS_2_ONLY = (
    "**The bad variant traces and warns only on Keras 2.** The outputs below are from Keras 3, where it runs "
    "eagerly. The fix adds one trace, which a job as short as this one doesn't repay."
)
TRY_OUT = '''
import tf_retracing


def try_out(variant, size={size}):
    """Run one pass of a variant, and return the report on its traces."""
    inputs = case.inputs(size)
    with tf_retracing.record() as report:
        output = variant(inputs)()
    verdict = "right" if case.is_right(output, size) else "wrong"
    print(f"traces: {{report.traces}}, XLA compiles: {{report.xla_compiles}}, output: {{verdict}}")
    return report
'''


def case_notebook(case: CaseInfo, story: Story) -> NotebookNode:
    """Return a case's module as a notebook that runs the first bad variant and the recommended fix."""
    variants = {variant.name: variant for variant in case.variants}
    cells = [
        new_markdown_cell(
            f"# Notebook: {plain(story.title)}\n\n{plain(case.summary)} "
            f"[The case's page](cases/{case.name}.md) has the short answer.\n\n"
            "This is the benchmark's code. It runs the bad variant and the recommended fix; pass any other "
            "variant to `try_out`. Seconds here are only a guide, since the variants share one process. "
            "The notebook needs TensorFlow, and this package:"
        ),
        new_markdown_cell("## The job"),
    ]
    if story.keras_2:  # After the install line, which `published` puts second.
        cells.insert(1, new_markdown_cell(_KERAS_2_ONLY))
    pending: list[str] = []
    for name, code in _statements(case):
        variant = variants.get(name)
        if variant is not None:
            cells.append(new_markdown_cell(f"## {plain(variant.name)}"))
        pending.append(code)
        if variant is not None or code.lstrip().startswith("case = "):
            cells.append(new_code_cell("\n".join(pending).strip()))
            pending = []
            if variant is None:
                cells.append(
                    new_code_cell(TRY_OUT.format(size=story.notebook_size or case.demo_size).strip())
                )
            elif variant in (case.first_bad, case.recommended):
                cells.append(new_code_cell(_trial(variant)))
    return new_notebook(cells=cells)


def _statements(case: CaseInfo) -> list[tuple[str, str]]:
    """Cut a case's module into top-level statements: the name that each defines, if any, and its code."""
    source = case.path.read_text(encoding="utf-8")
    lines = source.splitlines()
    statements, start = [], 0
    for node in ast.parse(source).body:
        statements.append((getattr(node, "name", ""), "\n".join(lines[start : node.end_lineno])))
        start = node.end_lineno or start
    return statements[1:]  # The first is the module's docstring.


def _trial(variant: VariantInfo) -> str:
    call = f"try_out({variant.name})"
    if variant.raises:
        last_line = "str(error).strip().splitlines()[-1].strip()"
        return f"try:\n    {call}\nexcept Exception as error:\n    print({last_line})"
    return call


def written_notebook(script: Path) -> NotebookNode:
    """Return the notebook that a jupytext script holds."""
    return jupytext.read(script)


def notebook_job(name: str, notebook: NotebookNode) -> CachedRun:
    """Return the program that runs a notebook's cells."""
    cells = [cell.source for cell in _code_cells(notebook)]
    return CachedRun(name, json.dumps(cells), partial(run_cells, cells))


def published(notebook: NotebookNode, job: CachedRun, address: str) -> str:
    """Return a notebook for download: with its outputs, the install line, and absolute links."""
    for number, (cell, outputs) in enumerate(
        zip(_code_cells(notebook), json.loads(job.output()), strict=True), 1
    ):
        cell.execution_count, cell.outputs = number, nbformat.from_dict(outputs)
    notebook.cells.insert(1, new_code_cell(f"%{install_line(address)}"))
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # A random id would differ in every build.
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\]\(([\w/-]+)\.md\)", lambda link: f"]({address}{link[1]}/)", cell.source)
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL})
    return nbformat.writes(notebook)


def _code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]
