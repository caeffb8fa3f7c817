"""Shows the two scripts at the top of a case's page, with what each really printed."""

import difflib
import json
from pathlib import Path

from tf_retracing.bench.catalog import CaseInfo
from tf_retracing.errors import UsageError
from tf_retracing.explain.render import work_done
from tools.paths import DOCS
from tools.site.builder import Builder, fenced, printed
from tools.site.programs import script_job


def scripts(case: CaseInfo) -> tuple[Path, Path]:
    """Return the paths of a case's before.py and after.py."""
    before, after = (DOCS / "cases" / case.name / name for name in ("before.py", "after.py"))
    if not (before.exists() and after.exists()):
        raise UsageError(f"The page of {case.name} needs its two scripts, {before} and {after}.")
    return before, after


def changed_lines(before: str, after: str) -> tuple[list[int], list[int]]:
    """Return, for each of two texts, the numbers of the lines that the other lacks."""
    sides = before.splitlines(), after.splitlines()
    blocks = difflib.SequenceMatcher(None, *sides, autojunk=False).get_matching_blocks()

    def changed(side: int) -> list[int]:
        kept = {block[side] + offset for block in blocks for offset in range(block.size)}
        return [index + 1 for index, line in enumerate(sides[side]) if index not in kept and line.strip()]

    return changed(0), changed(1)


def before_and_after(build: Builder) -> str:
    """Show the two scripts side by side, with the lines that differ highlighted."""
    before, after = scripts(build.case)
    marked = changed_lines(before.read_text(encoding="utf-8"), after.read_text(encoding="utf-8"))
    panels = [_panel(build, before, marked[0]), _panel(build, after, marked[1])]
    version = json.loads(script_job(before).output())["tensorflow"]
    note = f"Both scripts need only TensorFlow. They ran on version {version} when this page was built."
    return "\n\n".join(
        ['<div class="before-after" markdown>', *panels, "</div>", f"{note}\n{{ .provenance }}"]
    )


def _panel(build: Builder, path: Path, marked: list[int]) -> str:
    run = json.loads(script_job(path).output())
    if run["error"] and (path.stem == "after" or not build.case.first_bad.raises):
        raise UsageError(f"{path} failed: {run['error']}")
    warnings = [warning.partition(" Tracing is expensive")[0] + " …" for warning in run["warnings"]]
    # Where the counts would mislead, as when the fix adds a trace, the page gives captions of its own.
    caption = build.story.captions.get(path.stem) or work_done(run["traces"], run["xla_compiles"])
    download = f"[Download {path.name}]({build.case.name}/{path.name}){{ download={path.name} }}"
    lines = " ".join(map(str, marked))
    parts = [
        f'<div class="{path.stem}" markdown>',
        f"**{path.stem.capitalize()}: {caption}** {download}",
        fenced(path.read_text(encoding="utf-8"), f'python hl_lines="{lines}"' if marked else "python"),
        printed("\n".join([*warnings, run["output"].rstrip(), run["error"]])),
        "</div>",
    ]
    return "\n\n".join(parts)
