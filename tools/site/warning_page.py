"""Shows the tables under the paste box. The box reads its own data from them."""

import html
import json
import re

from tools.site.builder import Builder


def warning_routes(build: Builder) -> str:
    """Tabulate the cases that each function name points to, and list what to check for each case."""
    routes: dict[str, list[str]] = {}
    for case, story in build.stories.items():
        for name in story.functions:
            routes.setdefault(name, []).append(case)
    grouped: dict[tuple[str, ...], list[str]] = {}
    for name, cases in routes.items():
        grouped.setdefault(tuple(cases), []).append(name)
    rows = [
        f"<tr data-names='{html.escape(json.dumps(names))}'>"
        f"<td>{'<br>'.join(map(_breakable, names))}</td>"
        f"<td>{'<br>'.join(_link(build, case) for case in cases)}</td></tr>"
        for cases, names in grouped.items()
    ]
    checks = [
        f'<li data-case="{case}"{" data-own" if story.own_function else ""} '
        f'data-about-functions="{html.escape(story.about_functions)}" '
        f'data-harmless="{html.escape(story.harmless.replace("`", ""))}">'
        f"{_link(build, case)}: {_with_code(story.check)}</li>"
        for case, story in build.stories.items()
        if story.check
    ]
    heading = "<thead><tr><th>The function's name ends in</th><th>Possible causes</th></tr></thead>"
    return (
        f'<div id="warning-routes"><table>{heading}<tbody>{"".join(rows)}</tbody></table></div>\n\n'
        "Any other name belongs to your own code or to another library. "
        "Here is what to check for each cause:\n\n"
        f'<ul id="warning-checks" data-search-exclude>{"".join(checks)}</ul>'
    )


def _link(build: Builder, case: str) -> str:
    return f'<a href="../cases/{case}/">{html.escape(build.stories[case].title)}</a>'


def _breakable(name: str) -> str:
    """Return a name as code that a narrow column may break after a dot or an underscore."""
    return "<code>" + re.sub(r"(?<=[^._][._])", "<wbr>", html.escape(name)) + "</code>"


def _with_code(text: str) -> str:
    parts = html.escape(text).split("`")
    return "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(parts))
