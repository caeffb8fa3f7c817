"""Expands `{{ name(arguments) }}` in a page into the Markdown that the function of that name returns."""

import ast
import re
import textwrap
from collections.abc import Callable

from tf_retracing.errors import UsageError
from tf_retracing.site import case_page, guide_pages, programs, versions_page
from tf_retracing.site.builder import Builder

DIRECTIVE = re.compile(r"^( *)\{\{ (\w+\(.*\)) \}\}$", re.MULTILINE)
RUN_PROGRAMS: list[Callable[..., str]] = [programs.output, programs.retrace_table]
_FUNCTIONS: list[Callable[..., str]] = [
    *RUN_PROGRAMS,
    programs.source,
    case_page.symptom,
    case_page.code,
    case_page.helper,
    case_page.measurements,
    case_page.losses,
    case_page.reproduce,
    guide_pages.headline_chart,
    guide_pages.case_list,
    guide_pages.warning_routes,
    guide_pages.myths,
    guide_pages.overhead,
    guide_pages.gate_figures,
    versions_page.heat_map,
    versions_page.unit_cost,
    versions_page.behaviour_changes,
    versions_page.time_changes,
]
FUNCTIONS = {function.__name__: function for function in _FUNCTIONS}


def expand(markdown: str, build: Builder) -> str:
    return DIRECTIVE.sub(lambda match: textwrap.indent(call(match[2], build), match[1]), markdown)


def call(directive: str, build: Builder) -> str:
    name = directive.partition("(")[0]
    if name not in FUNCTIONS:
        raise UsageError(f"{build.page} uses {name}(), which is not one of: {', '.join(FUNCTIONS)}.")
    parsed = ast.parse(directive, mode="eval").body
    assert isinstance(parsed, ast.Call)
    keywords = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in parsed.keywords}
    return FUNCTIONS[name](build, *map(ast.literal_eval, parsed.args), **keywords)


def program_directives(markdown: str) -> list[str]:
    """Those that start a program, and so are worth running side by side before the pages are built."""
    return [
        text
        for _, text in DIRECTIVE.findall(markdown)
        if FUNCTIONS.get(text.partition("(")[0]) in RUN_PROGRAMS
    ]
