"""Expands `{{ name(arguments) }}` in a page into the Markdown that the function of that name returns."""

import ast
import re
import textwrap
from collections.abc import Callable

from tf_retracing.errors import UsageError
from tools.paths import DOCS
from tools.site import (
    before_after,
    case_page,
    case_tables,
    explain_page,
    fix_page,
    flip_page,
    guide_pages,
    instructions_page,
    method_page,
    pairs_page,
    programs,
    rllib_page,
    upgrade_picker,
    versions_page,
    warning_page,
    wheel,
    xla_page,
)
from tools.site.builder import Builder
from tools.site.cache import CachedRun

DIRECTIVE = re.compile(r"(^ +)?\{\{ (\w+\(.*?\)) \}\}", re.MULTILINE)
_FUNCTIONS: list[Callable[..., str]] = [
    wheel.install,
    wheel.development_requirements,
    programs.source,
    programs.output,
    programs.retrace_table,
    before_after.before_and_after,
    case_page.terms,
    case_page.gain_in_brief,
    case_page.gain,
    case_page.variant,
    case_page.cure,
    case_page.losses,
    case_page.myths_and_traps,
    case_page.reproduce,
    case_tables.cure_table,
    case_tables.memory_curves,
    case_tables.measurements,
    flip_page.break_even,
    rllib_page.rllib_costs,
    warning_page.warning_routes,
    guide_pages.headline,
    guide_pages.case_list,
    guide_pages.myths,
    explain_page.estimates,
    explain_page.growth,
    explain_page.recording_costs,
    method_page.setting,
    fix_page.tolerances,
    fix_page.fix_costs,
    method_page.noise,
    method_page.phase_cost,
    method_page.overhead,
    pairs_page.gate_figures,
    pairs_page.bias_figures,
    instructions_page.instruction_noise,
    instructions_page.instruction_verdicts,
    instructions_page.instructions_beside_time,
    versions_page.phases_over_releases,
    versions_page.heat_map,
    versions_page.unit_cost,
    versions_page.behaviour_changes,
    upgrade_picker.upgrade_picker,
    xla_page.xla_flags,
]
FUNCTIONS = {function.__name__: function for function in _FUNCTIONS}


def expand(markdown: str, build: Builder) -> str:
    """Replace every directive in a page with its Markdown."""
    return DIRECTIVE.sub(lambda match: textwrap.indent(call(match[2], build), match[1] or ""), markdown)


def call(directive: str, build: Builder) -> str:
    """Return the Markdown of one directive, such as `variant("eager")`."""
    name = directive.partition("(")[0]
    if name not in FUNCTIONS:
        raise UsageError(f"{build.page} uses {name}(), which is not one of: {', '.join(FUNCTIONS)}.")
    parsed = ast.parse(directive, mode="eval").body
    assert isinstance(parsed, ast.Call)
    keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in parsed.keywords}
    return FUNCTIONS[name](build, *map(ast.literal_eval, parsed.args), **keywords)


def jobs(build: Builder) -> list[CachedRun]:
    """Return the programs that the directives will need, so that they can run side by side beforehand."""
    pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.rglob("*.md"))
    commands = re.findall(r'\{\{ output\("(.*)"\) \}\}', pages)
    scripts = [programs.RETRACE_TABLE, *(path for case in build.cases for path in before_after.scripts(case))]
    return [*map(programs.command_job, commands), *map(programs.script_job, scripts)]
